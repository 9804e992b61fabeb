"""Differences between two pixels."""

from typing import Any

import numpy as np

from skstump._kernels.jit import kernel
from skstump.extractors._numbers import ImageExtractor


class PixelDifferences(ImageExtractor):
    """One pixel minus another, for every pair. A feature is their two flat positions.

    The difference does not change with an image's overall brightness. It is missing where either
    pixel is.

    Parameters
    ----------
    image_shape : (int, int)
        Height and width. X has shape (n, height, width) or (n, height * width), or lists images.

    Attributes
    ----------
    n_features_ : int
        The number of pairs.
    height_, width_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.extractors import PixelDifferences
    >>> pairs = PixelDifferences((28, 28)).fit(np.zeros((5, 28, 28)))
    >>> pairs.n_features_
    306936
    >>> pairs.describe([30, 1])
    'pixel[1, 2] - pixel[0, 1]'
    """

    max_candidates = 64  # more made forests slower on digits, and no more accurate

    def _count_features(self) -> int:
        n_pixels = self.height_ * self.width_
        return n_pixels * (n_pixels - 1) // 2

    def sample_features(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw distinct pairs."""
        n_pixels = self.height_ * self.width_
        drawn = rng.choice(self.n_features_, min(count, self.n_features_), replace=False)
        # With the pixels in a ring, a pair is a first pixel and a step of at most half way round.
        step, first = np.divmod(drawn, n_pixels)
        return np.column_stack([first, (first + step + 1) % n_pixels])

    def prepare(self, X: Any) -> np.ndarray:
        """Return float64 of shape (pixels, images)."""
        return self._read_pixels(X)

    @staticmethod
    @kernel
    def extract(data: np.ndarray, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:  # type: ignore[override]
        """Subtract the second pixel from the first."""
        if len(feature) != 2 or not (0 <= feature[0] < len(data) and 0 <= feature[1] < len(data)):
            raise ValueError("A feature is not two pixels of the image.")
        first, second = data[feature[0]], data[feature[1]]
        for i in range(len(rows)):
            row = np.uint64(rows[i])
            out[i] = first[row] - second[row]

    def describe(self, feature: np.ndarray) -> str:
        """Name both pixels by row and column."""
        places = (divmod(int(pixel), self.width_) for pixel in feature)
        return " - ".join(f"pixel[{row}, {column}]" for row, column in places)

    def check_features(self, features: np.ndarray) -> None:
        """Refuse pixels outside the image."""
        if features.dtype.kind not in "iu" or features.shape[1:] != (2,):
            raise ValueError("A feature of PixelDifferences is two integers.")
        if ((features < 0) | (features >= self.height_ * self.width_)).any():
            raise ValueError("A feature of PixelDifferences is outside the image.")
