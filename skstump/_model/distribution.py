"""The distribution of held-out errors, from which a new row's error is foreseen."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skstump._record import CheckedRecord


@dataclass(frozen=True)
class Distribution(CheckedRecord):
    """Some quantiles of a weighted sample, joined by straight lines."""

    levels: np.ndarray
    values: np.ndarray
    size: float  # the number of rows, allowing for their weights

    def __post_init__(self) -> None:
        levels, values = (self._keep_array(name, np.float64, 1) for name in ("levels", "values"))
        sound: Any = len(levels) == len(values) and np.isfinite([levels, values]).all()
        sound = sound and (self.size > 0) == (len(levels) > 0)
        if not (sound and 0 <= self.size <= 2**31 * len(levels)):
            raise ValueError("The stored distribution of the errors is damaged.")

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, most_points: int = 64) -> Self:
        """Summarise a sample. A new value is as likely to fall in each gap of it, or outside."""
        order = np.argsort(values, kind="stable")
        values, weights = values[order], weights[order].astype(np.float64)
        weights /= weights.max(initial=1e-300)  # or the squares of a light class's could be 0
        total = weights.sum()
        typical = weights @ weights / total if total else 1.0
        levels = (weights.cumsum() + (typical - weights) / 2) / (total + typical)
        if len(values) > most_points:  # keep them densest in the tails
            places = np.sin(np.linspace(0, np.pi / 2, most_points)) ** 2 * (len(values) - 1)
            kept = np.unique(places.round().astype(np.int64))
            levels, values = levels[kept], values[kept]
        return cls(levels, values, float(total / typical))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Summarise several samples together. Each counts by its size."""
        values, weights = [np.zeros(0)], [np.zeros(0)]
        for part in parts:
            shares = np.gradient(np.r_[0, part.levels, 1])[1:-1]
            values.append(part.values)
            weights.append(shares / shares.sum() * part.size)
        return cls.of(np.concatenate(values), np.concatenate(weights), sum(map(len, values)))

    def quantiles(self, levels: Any) -> np.ndarray:
        return np.interp(levels, self.levels, self.values)

    def reaches(self, levels: Any) -> np.ndarray:
        """Tell whether the sample is large enough to show these levels."""
        return np.minimum(levels, 1 - levels) * (self.size + 1) >= 1 - 1e-9

    def check_tail(self, tail: float, wanted: str) -> None:
        if not self.reaches(tail):
            raise ValueError(
                f"Too few out-of-bag rows for {wanted}: they need "
                f"{np.ceil(1 / max(tail, 1e-300) - 1 - 1e-9):.10g}, and there are {self.size:.0f}, "
                "allowing for weights. Ask for less coverage, or fit on more rows or trees."
            )
