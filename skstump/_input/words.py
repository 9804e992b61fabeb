"""The feature that is derived from free text: a score of its words."""

import functools
import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skstump._input.cells import Cells
from skstump._input.columns import NUMBER, Column
from skstump._record import CheckedRecord, require

#: For each byte: a letter in lower case, a digit, or else a space.
_ASCII_WORDS = bytes(code if bytes([code]).isalnum() else 32 for code in range(256)).lower()


def split_words(text: str) -> list[str]:
    """Return the runs of letters and digits, whatever their case and their encoding in Unicode."""
    if text.isascii():  # this gives the same words several times faster
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return _word_pattern().findall(unicodedata.normalize("NFKC", text).casefold().replace("_", " "))


@functools.cache
def _word_pattern() -> re.Pattern:
    """Many scripts write vowels as marks, which Python does not count as parts of a word."""
    marks = "".join(c for c in map(chr, range(2**16)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"\w[\w{marks}]*")


@dataclass(frozen=True)
class Words(CheckedRecord):
    """A text's score is the sum of its known words' weights, over the root of their number.

    A word counts once, however often it occurs. A text without any, or a missing one, scores 0.
    """

    column: int
    #: What each score is called: "words", or one name for each of several classes or outputs.
    parts: tuple[str, ...]
    words: tuple[str, ...]
    #: (parts, words)
    weights: np.ndarray

    def __post_init__(self) -> None:
        weights = self._keep_array("weights", np.float32, 2)
        require(weights.shape == (len(self.parts), len(self.words)) and self.parts, "list of words")
        require(np.isfinite(weights).all(), "list of words")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Words):
            return NotImplemented
        names = [(each.column, each.parts, each.words) for each in (self, other)]
        return names[0] == names[1] and np.array_equal(self.weights, other.weights)

    def __hash__(self) -> int:
        return hash((self.column, self.parts, self.words))

    @property
    def features(self) -> dict[str, Column]:
        return dict.fromkeys(self.parts, NUMBER)

    def emptied(self) -> Self:
        return type(self)(self.column, self.parts, (), self.weights[:, :0])

    def of_rows(self, cells: Cells) -> np.ndarray:
        """Return the scores as (parts, rows)."""
        cells = cells.coded()
        scores = [self.of_one(str(level)) for level in cells.levels or ()]
        return np.array([*scores, self.of_one("")])[cells.values].T

    def of_one(self, text: str) -> list:
        known = self._tables[0].keys() & split_words(text)
        root = math.sqrt(len(known) or 1)
        # A set has no fixed order, and fsum does not need one.
        return [math.fsum(map(table.__getitem__, known)) / root for table in self._tables]

    @cached_property
    def _tables(self) -> list[dict[str, float]]:
        return [dict(zip(self.words, row, strict=True)) for row in self.weights.tolist()]
