"""The columns of X that are no features, but say where each row's raw score starts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skstump._input.names import Names, find_columns, label
from skstump._input.schema import Schema
from skstump._record import CheckedRecord, require


@dataclass(frozen=True)
class Starts(CheckedRecord):
    """The positions of an exposure, whose logarithm is added to the score, and of an offset."""

    exposure: int | None
    offset: int | None

    @classmethod
    def of(cls, exposure: Any, offset: Any, schema: Schema | None) -> Self | None:
        """Read the two parameters. Return None if neither is set."""

        def find(parameter: str, key: Any) -> int | None:
            if key is None:
                return None
            if schema is None:
                raise ValueError(f"{parameter} must be None when there is a feature_extractor.")
            (j,) = find_columns(parameter, [key], schema.names, len(schema.columns))
            if (kind := schema.columns[j].kind) not in ("number", "empty"):
                raise ValueError(
                    f"{parameter} names column {label(schema.names, j)}, which must hold numbers; "
                    f"it was read as {kind!r}."
                )
            return j

        columns = find("exposure", exposure), find("offset", offset)
        if columns[0] == columns[1] is not None:
            raise ValueError("exposure and offset must be different columns.")
        return None if columns == (None, None) else cls(*columns)

    @property
    def columns(self) -> list[int]:
        return [j for j in (self.exposure, self.offset) if j is not None]

    def check(self, schema: Schema | None) -> None:
        columns = schema.columns if schema else ()
        is_number = (0 <= j < len(columns) and columns[j].kind == "number" for j in self.columns)
        require(self.exposure != self.offset and all(is_number), "exposure or offset")

    def parts(self, X: Any, names: Names) -> list[np.ndarray]:
        """Return what each of `columns` adds to the scores of rows that are read."""
        parts = []
        for j in self.columns:
            values = np.asarray(X[:, [j]].toarray()[:, 0] if sparse.issparse(X) else X[:, j], float)
            is_exposure = j == self.exposure
            is_valid = (values > (0 if is_exposure else -np.inf)) & (values < np.inf)
            if not is_valid.all():
                role, wanted = ("exposure", "positive") if is_exposure else ("offset", "finite")
                raise ValueError(
                    f"The {role} in column {label(names, j)} of X must be {wanted} and never "
                    f"missing; got {values[is_valid.argmin()]}."
                )
            parts.append(np.log(values) if is_exposure else values)
        return parts

    def total(self, X: Any, names: Names) -> np.ndarray:
        first, *others = self.parts(X, names)
        return sum(others, first)

    def hide(self, X: Any) -> Any:
        """Return a copy in which these columns are 0, so that no learner can use them."""
        if not sparse.issparse(X):
            X = X.copy("K")
            X[:, self.columns] = 0
            return X
        X = X.copy()
        X.data[np.isin(X.indices, self.columns)] = 0
        X.eliminate_zeros()
        return X
