"""The target of a survival model: how long each row was followed, and whether its event came."""

from typing import Any, NamedTuple

import numpy as np

from skstump._input import cells, text
from skstump._input.arrays import as_array
from skstump._input.columns import Column
from skstump._input.series import is_series, read_series
from skstump._input.targets import check_length


class FollowUp(NamedTuple):
    event: np.ndarray
    #: In seconds, if the times were durations.
    time: np.ndarray
    are_durations: bool

    def take(self, rows: np.ndarray | None) -> FollowUp:
        if rows is None:
            return self
        return self._replace(event=self.event[rows], time=self.time[rows])


def open_follow_up(y: Any, n_rows: int | None = None) -> FollowUp:
    """Read y as numbers. `check_follow_up` is still to come, for the rows that have weight."""
    event, time = _find_columns(y)
    flags = _as_numbers(_open_column(event, "The event in y"), "The event in y", "True or False")
    follow_up = FollowUp(flags, *open_times(time, "The time in y"))
    if len(flags) != len(follow_up.time):
        raise ValueError(f"y has {len(flags)} events but {len(follow_up.time)} times.")
    if n_rows is not None:
        check_length("y", flags, n_rows)
    return follow_up


def check_follow_up(follow_up: FollowUp) -> FollowUp:
    event = follow_up.event
    if np.isnan(event).any():
        raise ValueError("The event in y has missing values. Fill in or drop those rows.")
    if len(others := event[(event != 0) & (event != 1)]):
        raise ValueError(
            "The event in y must be yes or no: True or 1 if it came, and False or 0 if the row "
            f"was censored; got {others[0]:g}."
        )
    check_times(follow_up.time, "The time in y")
    if not event.any():
        raise ValueError("y has no events: every row of positive weight is censored.")
    return follow_up


def open_times(values: Any, name: str) -> tuple[np.ndarray, bool]:
    """Return times as numbers, and whether they were durations."""
    column = _open_column(values, name)
    if column.kind == "date":
        raise ValueError(f"{name} must be numbers or durations; got dates. Subtract the start.")
    if column.kind == "duration":
        return column.values, True
    return _as_numbers(column, name, "numbers or durations"), False


def check_times(times: np.ndarray, name: str) -> None:
    if np.isnan(times).any():
        raise ValueError(f"{name} has missing values. Fill them in or drop them.")
    if len(wrong := times[(times < 0) | (times == np.inf)]):
        raise ValueError(f"{name} must be finite and not negative; got {wrong[0]:g}.")


def _find_columns(y: Any) -> tuple[Any, Any]:
    """Return the event and the time."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if not hasattr(y, "keys") and hasattr(y, "__array__") and not hasattr(y, "columns"):
        y = np.asanyarray(y)
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    names = fields or list(getattr(y, "column_names", None) or _list_keys(y))
    if "event" in names and "time" in names:
        return y["event"], y["time"]
    if fields and len(fields) == 2:
        event, time = sorted(fields, key=lambda field: y.dtype[field].kind != "b")
        return y[event], y[time]
    raise ValueError(
        "y must be a table with the columns 'event' and 'time', or a structured array of a "
        f"boolean and a time; got {f'the columns {names[:5]}' if names else type(y).__name__}."
    )


def _list_keys(y: Any) -> Any:
    return y if isinstance(y, dict) else getattr(y, "columns", ())


def _open_column(values: Any, name: str) -> cells.Cells:
    try:
        if is_series(values):
            return read_series(values)
        if (array := as_array(values, name)).ndim == 1:
            return cells.from_array(array)
    except TypeError as error:
        raise TypeError(f"{name} cannot be read: {error}") from None
    raise ValueError(f"{name} must have one dimension; got shape {array.shape}.")


def _as_numbers(column: cells.Cells, name: str, wanted: str) -> np.ndarray:
    try:
        return np.asarray(Column("number", spelled=True).encode(column), np.float64)
    except ValueError:
        levels = column.levels
        example = f"the text {text.least_numeric(levels)!r}" if levels else f"{column.kind}s"
        raise ValueError(f"{name} must be {wanted}; got {example}.") from None
