"""The one place where the estimators call an extractor, and check what comes back."""

import functools
import weakref
from numbers import Integral
from typing import Any

import numba
import numpy as np
from sklearn.base import clone

from skstump._kernels.llvm.callbacks import CompiledExtract, compile_extract
from skstump._kernels.llvm.compiler import jit_enabled
from skstump._parallel import stop_if_cancelled
from skstump.extractors.base import FeatureExtractor, NumbaFeatureExtractor


def fit_extractor(extractor: Any, X: Any, y: Any) -> FeatureExtractor:
    """Return a fitted clone."""
    if not isinstance(extractor, FeatureExtractor):
        raise TypeError(
            "feature_extractor must be None or an instance of "
            f"skstump.extractors.FeatureExtractor; got {extractor!r}."
        )
    fitted = clone(extractor)
    fitted.fit(X, y)
    size = getattr(fitted, "n_features_", None)
    if not isinstance(size, Integral) or int(size) < 1:
        raise ValueError(
            f"{type(fitted).__name__}.fit must set n_features_ to an integer of at least 1; "
            f"got {size!r}."
        )
    return fitted


class FeatureSource:
    """A fitted extractor with the samples that it has prepared."""

    def __init__(self, extractor: FeatureExtractor, X: Any) -> None:
        self.extractor = extractor
        self.name = type(extractor).__name__
        self.n_rows: int = X.shape[0] if hasattr(X, "shape") else len(X)
        self.data = extractor.prepare(X)
        self.fills_out = isinstance(extractor, NumbaFeatureExtractor)
        # Under NUMBA_DISABLE_JIT a user's function stays Python, for their debugger.
        is_debugged = numba.config.DISABLE_JIT and not numba.extending.is_jitted(extractor.extract)
        self.native = self.fills_out and not is_debugged
        if self.fills_out and not _is_numeric(self.data):
            raise TypeError(
                f"{self.name}.prepare must return a numeric array, or a tuple of numeric arrays "
                "and numbers. Samples of different sizes need a prepare that pads or packs them."
            )

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return min(count, n_features_) features, as int64 or float64 rows."""
        count = min(count, int(self.extractor.n_features_))
        features = np.asarray(self.extractor.sample_features(rng, count))
        if features.ndim != 2 or len(features) != count or not features.size:
            raise ValueError(
                f"{self.name}.sample_features must return an array of shape ({count}, width); "
                f"got shape {features.shape}."
            )
        if features.dtype.kind not in "biuf":
            raise TypeError(
                f"{self.name}.sample_features must return numbers; got dtype {features.dtype}."
            )
        features = np.array(features, float if features.dtype.kind == "f" else np.int64, order="C")
        form = features.shape[1], features.dtype.name
        if form != (first := vars(self).setdefault("_feature_form", form)):
            raise ValueError(
                f"{self.name}.sample_features must always return the same width and kind of "
                f"number; got {first} and then {form}."
            )
        return features

    def columns(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the values of `features` for `rows`, as (features, rows)."""
        features, rows = np.array(features, order="C"), np.array(rows, np.int64)
        values = np.full((len(features), len(rows)), np.nan)
        extract: Any
        if self.native:
            extract = functools.partial(self._compile(features.dtype).call, self.data)
        else:
            extract = self._extract_in_python
        for feature, out in zip(features, values, strict=True):
            extract(rows, feature, out)
        return values

    def for_kernels(self, feature_dtype: np.dtype) -> tuple[int, Any]:
        """Return the address of a compiled extract function, and the data to call it with."""
        if self.native:
            return self._compile(feature_dtype).address, self.data
        _SOURCES[id(self)] = self
        return compile_extract(_call_python, numba.int64, feature_dtype).address, id(self)

    @functools.cached_property
    def _data_type(self) -> Any:
        return numba.typeof(self.data)

    def _compile(self, feature_dtype: np.dtype) -> CompiledExtract:
        extract = self.extractor.extract
        if not numba.extending.is_jitted(extract):
            raise TypeError(f"{self.name}.extract must be a @staticmethod over @numba.njit.")
        try:
            return compile_extract(extract, self._data_type, feature_dtype)
        except TypeError as error:
            raise TypeError(
                f"{self.name}.extract(data, rows, feature, out) must fill `out` and return "
                f"nothing. It does not compile for data of type {self._data_type} and features "
                f"of dtype {feature_dtype}:\n{error}"
            ) from error

    def _extract_in_python(self, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:
        stop_if_cancelled()
        # Copies, because these are views of scratch space that the extractor might keep or change.
        extract: Any = self.extractor.extract
        if self.fills_out:
            values = np.full(len(rows), np.nan)
            extract(self.data, rows.copy(), feature.copy(), values)
        else:
            values = np.asanyarray(extract(self.data, rows.copy(), feature.copy()))
        if values.shape != out.shape or values.dtype.kind not in "biuf":
            raise ValueError(
                f"{self.name}.extract must return one number a row, of shape {out.shape}; "
                f"got shape {values.shape} and dtype {values.dtype}."
            )
        out[:] = values
        if np.ma.isMaskedArray(values):
            out[np.ma.getmaskarray(values)] = np.nan


def extract(source: FeatureSource, features: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
    """Return the matrix (rows, features)."""
    return source.columns(features, np.arange(*rows.indices(source.n_rows))).T


def _is_numeric(data: Any) -> bool:
    if isinstance(data, tuple):
        return all(map(_is_numeric, data))
    if isinstance(data, np.ndarray | np.generic):
        return data.dtype.kind in "biuf" and not np.ma.isMaskedArray(data)
    return isinstance(data, int | float)


# Kernels cannot hold Python objects, so they name a source by its id.
_SOURCES: weakref.WeakValueDictionary[int, FeatureSource] = weakref.WeakValueDictionary()


def _extract_by_id(source: int, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:
    _SOURCES[source]._extract_in_python(rows, feature, out)


with jit_enabled():

    @numba.njit(boundscheck=False)
    def _call_python(source: int, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:
        with numba.objmode():
            _extract_by_id(source, rows, feature, out)
