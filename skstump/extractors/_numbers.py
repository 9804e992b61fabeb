"""Reading the numeric tables and images that the built-in extractors work on."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from skstump._input.names import Names, label
from skstump._input.parameters import check_integer
from skstump._input.schema import learn_schema
from skstump._input.tables import open_table
from skstump.extractors.base import NumbaFeatureExtractor


def read_columns(X: Any, owner: str) -> tuple[np.ndarray, Names]:
    """Return a new float64 array with a row for each column of X, and the columns' names.

    A feature reads a few columns of many samples, so this order keeps its reads close together.
    """
    if sparse.issparse(X):
        raise TypeError(f"{owner} does not take sparse data; pass X.toarray().")
    table = open_table(X)
    schema, matrix = learn_schema(table, "from_dtype")
    for j, column in enumerate(schema.columns):
        if column.kind in ("category", "ordered"):
            raise ValueError(
                f"{owner} needs numbers, but column {label(table.labels, j)} of X holds text or "
                "categories. Encode it first, for example with OneHotEncoder."
            )
    return np.array(matrix.T, np.float64, order="C"), schema.names


class ImageExtractor(NumbaFeatureExtractor):
    """The parent of the extractors for grey images of one size."""

    height_: int
    width_: int

    def __init__(self, image_shape: tuple[int, int]) -> None:
        self.image_shape = image_shape

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the size of the images, and count the features."""
        shape: Any = self.image_shape
        if np.ndim(shape) != 1 or len(shape) != 2:
            raise ValueError(f"image_shape must be (height, width); got {shape!r}.")
        height, width = (check_integer("Each side of image_shape", side, 1) for side in shape)
        if height * width < 2:
            raise ValueError(f"image_shape must have at least two pixels; got {shape!r}.")
        self._flatten(X, height, width)
        self.height_, self.width_ = height, width
        self.n_features_ = self._count_features()
        return self

    def _count_features(self) -> int:
        raise NotImplementedError

    def _read_pixels(self, X: Any) -> np.ndarray:
        """Return an array of shape (pixels, images)."""
        return read_columns(self._flatten(X, self.height_, self.width_), type(self).__name__)[0]

    def _flatten(self, X: Any, height: int, width: int) -> Any:
        accepted = (height, width), (height * width,)
        expected = f"{type(self).__name__} expects images of shape {accepted[0]} or {accepted[1]}"
        shape: Any = getattr(X, "shape", None)
        if shape is not None and len(shape) > 1:
            if shape[1:] not in accepted:
                raise ValueError(f"{expected}, one for each row of X; got X of shape {shape}.")
            return X if len(shape) == 2 else X.reshape(len(X), height * width)
        images = [np.asanyarray(image) for image in X]
        for i, image in enumerate(images):
            if image.shape not in accepted:
                raise ValueError(f"{expected}; image {i} has shape {image.shape}.")
        stack: Any = np.ma.stack if any(map(np.ma.isMaskedArray, images)) else np.array
        return stack([image.ravel() for image in images])
