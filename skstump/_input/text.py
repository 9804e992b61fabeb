"""Text that is really numbers or dates.

A CSV reader leaves a whole column as text if one value does not parse. Taking such a column for
categories would give a poor model and no warning, so it is either read or refused.
"""

import datetime as dt
import re

import numpy as np

from skstump._input.cells import seconds_since_epoch

#: Up to this many distinct values, little is lost by treating numbers as categories.
FEW_LEVELS = 10
_SAMPLE_SIZE = 200

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_INTEGER = re.compile(r"\d+", re.A)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?", re.A)
_CODE = re.compile(r"0\d[\d.]*|(?:[A-Z][A-Z\d./ ]* |[A-Za-z][\w./-]*)\d[\w.-]*|\d+[A-Z][A-Z\d]*")
_PLACEHOLDER = re.compile(r"\W+|#.+|n\.?/?a\.?|null|none|nil|missing", re.I)

_CURRENCY = r"(?:[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF)"
_DIGITS = r"(?:\d{1,3}(?:[,.'\u2019\s]\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d+)(?:[.,]\d+)?"
_UNIT = r"(?!st|nd|rd|th)(?:\s?[a-z°µ][a-zA-Z/²]{0,3}|\s[A-Z][A-Za-z]{0,2})"
_FORMATTED = re.compile(
    rf"[('+\u2212-]?{_CURRENCY}?\s?[(+\u2212-]?(?:{_DIGITS}|[.,]\d+)(?:[eE][+-]\d+)?"
    rf"(?:\s?%|\s?{_CURRENCY}|{_UNIT})?[)-]?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_WRITTEN_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})"
    rf"(?:,?[T ]{_CLOCK}.*)?|{_CLOCK}",
    re.I,
)

_OR_CATEGORIES = "or list the column in categorical_features if it holds categories."


def infer_kind(levels: list[str], n_rows: int, spelled: bool) -> str:
    """Say whether distinct, sorted strings are of kind "category", "number" or "date"."""
    sample = levels[:: 1 + len(levels) // _SAMPLE_SIZE]
    if 3 * sum(_form(level.strip()) != "word" for level in sample) < len(sample):
        return "category"

    forms: dict[str, list[str]] = {}
    for level in levels:
        forms.setdefault(_form(level.strip()), []).append(level)
    forms.pop("blank", None)
    if not forms or "code" in forms:
        return "category"
    if set(forms) == {"iso"}:
        return "date"
    if set(forms) == {"number"}:
        return "number" if spelled or _are_quantities(forms["number"]) else "category"

    numbers = forms.get("number", []) + forms.get("formatted", [])
    dates = forms.get("iso", []) + forms.get("date", [])
    words = forms.get("word", [])
    count = max(len(numbers), len(dates))
    only_placeholders = all(_PLACEHOLDER.fullmatch(word.strip()) for word in words)
    # In a short table a few values are enough, if they hardly repeat.
    many = count > FEW_LEVELS or (count > 2 and 2 * count > n_rows)
    if not (many or (count > 4 and words and only_placeholders)) or count <= 2 * len(words):
        return "category"
    if len(dates) > len(numbers):
        raise _not_a_date((forms.get("date") or words or numbers)[0])
    raise _not_a_number((forms.get("formatted") or words or dates)[0])


def parse(levels: list[str], kind: str) -> list[float]:
    """Read plain numbers or ISO 8601 dates. Blank text is missing."""
    read = _parse_number if kind == "number" else _parse_date
    return [np.nan if _is_blank(text) else read(text) for text in map(str.strip, levels)]


def is_number(level: str) -> bool:
    return _NUMBER.fullmatch(level.strip()) is not None


def is_date(level: str) -> bool:
    return _ISO_DATE.fullmatch(level) is not None


def starts_with_digit(level: object) -> bool:
    """Dates and durations do, once they are written as levels."""
    return isinstance(level, str) and level.lstrip("-")[:1].isdigit()


def least_numeric(levels: list[str]) -> str:
    """Pick the value that best explains why a column of numbers arrived as text."""
    return next((level for level in levels if not is_number(level)), levels[0])


def _is_blank(text: str) -> bool:
    return text in ("", "nan", "NaN", "NaT", "None")


def _form(text: str) -> str:
    if _is_blank(text):
        return "blank"
    if len(text) > 64:
        return "word"
    if _NUMBER.fullmatch(text):
        return "code" if text[0] == "0" and text[1:2].isdigit() else "number"
    if _ISO_DATE.fullmatch(text):
        return "iso"
    if _WRITTEN_DATE.fullmatch(text):
        return "date"
    if _FORMATTED.fullmatch(text):
        return "formatted"
    return "code" if _CODE.fullmatch(text) else "word"


def _are_quantities(numbers: list[str]) -> bool:
    """Tell amounts from labels, such as a few grades or postal codes of one length."""
    if any(number != number.strip() for number in numbers):
        return True
    if not all(map(_INTEGER.fullmatch, numbers)):
        return len(numbers) > 4
    lengths = set(map(len, numbers))
    are_identifiers = (len(lengths) == 1 and min(lengths) >= 5) or max(lengths) > 15
    return len(numbers) > FEW_LEVELS and not are_identifiers


def _parse_number(text: str) -> float:
    if not _NUMBER.fullmatch(text):
        raise _not_a_number(text)
    return float(text)


def _parse_date(text: str) -> float:
    if not _ISO_DATE.fullmatch(text):
        raise _not_a_date(text)
    try:
        return seconds_since_epoch(dt.datetime.fromisoformat(text))
    except ValueError:
        raise _not_a_date(text) from None


def _not_a_number(text: str) -> ValueError:
    if _FORMATTED.fullmatch(text.strip()):
        return ValueError(
            f"it holds numbers written as text, such as {text!r}, whose separators or units "
            "can be read in more than one way. Convert them (see thousands= and decimal= in "
            f"pandas.read_csv), {_OR_CATEGORIES}"
        )
    return ValueError(
        f"it holds numbers and also the text {text!r}. Correct that value or make it missing "
        f"(see na_values= in pandas.read_csv), {_OR_CATEGORIES}"
    )


def _not_a_date(text: str) -> ValueError:
    return ValueError(
        f"it holds dates or times as text, and {text!r} is not a date of the form 2024-12-31. "
        f"Convert them (see format= in pandas.to_datetime), {_OR_CATEGORIES}"
    )
