"""Viola and Jones's rectangle features, on integral images."""

import functools
from typing import Any

import numpy as np

from skstump._kernels.jit import kernel, step
from skstump.extractors._numbers import ImageExtractor

#: The name of each pattern, by its cells down and across.
PATTERNS = {
    (1, 2): "left - right",
    (2, 1): "top - bottom",
    (1, 3): "left - middle + right",
    (3, 1): "top - middle + bottom",
    (2, 2): "diagonal - antidiagonal",
}


class HaarFeatures(ImageExtractor):
    """Sums over two, three or four adjoining rectangles, added and subtracted in turn.

    A feature is `[down, across, cell_height, cell_width, top, left]`: a chequerboard of `down` by
    `across` equal cells, of which the top left one is added. The patterns are 1 x 2, 2 x 1, 1 x 3,
    3 x 1 and 2 x 2, in every size and position, and a large one costs no more than a small one.
    A feature is missing where it covers a missing or infinite pixel.

    Parameters
    ----------
    image_shape : (int, int)
        Height and width. X has shape (n, height, width) or (n, height * width), or lists images.

    Attributes
    ----------
    n_features_ : int
        The number of patterns, sizes and positions that fit in the image.
    height_, width_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.extractors import HaarFeatures
    >>> haar = HaarFeatures((24, 24)).fit(np.zeros((5, 24, 24)))
    >>> haar.n_features_
    162336
    >>> haar.describe([1, 2, 4, 3, 0, 10])
    'left - right of [0:4, 10:16]'
    """

    def _count_features(self) -> int:
        return int(_list_shapes(self.height_, self.width_)[1][-1])

    def sample_features(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw distinct features, each as likely as any other."""
        shapes, starts = _list_shapes(self.height_, self.width_)
        drawn = rng.choice(self.n_features_, min(count, self.n_features_), replace=False)
        which = starts.searchsorted(drawn, side="right") - 1
        shapes = shapes.take(which, axis=0)
        n_lefts = self.width_ - shapes[:, 1] * shapes[:, 3] + 1
        return np.column_stack([shapes, *np.divmod(drawn - starts[which], n_lefts)])

    def prepare(self, X: Any) -> np.ndarray:
        """Return integral images, of shape (planes, height + 1, width + 1, images).

        The first plane sums the pixels. If any are missing, a second counts those.
        """
        pixels = self._read_pixels(X).reshape(self.height_, self.width_, -1)
        missing = ~np.isfinite(pixels)
        pixels[missing] = 0
        planes = [pixels, missing] if missing.any() else [pixels]
        sums = np.zeros((len(planes), self.height_ + 1, self.width_ + 1, pixels.shape[2]))
        for plane, integral in zip(planes, sums, strict=True):
            _integrate(plane.astype(np.float64, copy=False), integral)
        return sums

    @staticmethod
    @kernel
    def extract(data: np.ndarray, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:  # type: ignore[override]
        """Add and subtract the cells, each from the integral image at its four corners."""
        if len(feature) != 6 or not _fits(feature, data.shape[1] - 1, data.shape[2] - 1):
            raise ValueError("A feature is not a pattern inside the image.")
        down, across, cell_height, cell_width, top, left = feature
        for i in range(len(rows)):
            out[i] = 0.0
        for j in range(down):
            for k in range(across):
                y, x, sign = top + j * cell_height, left + k * cell_width, 1 - 2 * ((j + k) & 1)
                corners = _corners(data[0], y, x, cell_height, cell_width)
                for i in range(len(rows)):
                    out[i] += sign * _sum_within(corners, rows[i])
        if len(data) > 1:
            corners = _corners(data[1], top, left, down * cell_height, across * cell_width)
            for i in range(len(rows)):
                if _sum_within(corners, rows[i]) > 0:
                    out[i] = np.nan

    def describe(self, feature: np.ndarray) -> str:
        """Name the pattern, and the rows and columns that it covers."""
        down, across, cell_height, cell_width, top, left = map(int, feature)
        pattern = PATTERNS[down, across]
        bottom, right = top + down * cell_height, left + across * cell_width
        return f"{pattern} of [{top}:{bottom}, {left}:{right}]"

    def check_features(self, features: np.ndarray) -> None:
        """Refuse unknown patterns, and those that reach outside the image."""
        if features.dtype.kind not in "iu" or features.shape[1:] != (6,):
            raise ValueError("A feature of HaarFeatures is six integers.")
        fits = _fits.py_func  # type: ignore[attr-defined]
        for feature in features.tolist():
            if tuple(feature[:2]) not in PATTERNS or not fits(feature, self.height_, self.width_):
                raise ValueError(f"{feature} is not a Haar pattern inside the image.")


@functools.lru_cache(maxsize=4)
def _list_shapes(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each (down, across, cell height, cell width), and how many features precede it."""
    shapes = np.concatenate(
        [
            np.mgrid[d : d + 1, a : a + 1, 1 : height // d + 1, 1 : width // a + 1].reshape(4, -1).T
            for d, a in PATTERNS
        ]
    )
    n_positions = np.prod((height + 1, width + 1) - shapes[:, :2] * shapes[:, 2:], axis=1)
    return shapes, np.r_[0, np.cumsum(n_positions)]


@kernel
def _integrate(pixels: np.ndarray, sums: np.ndarray) -> None:
    height, width, n_images = pixels.shape
    for y in range(height):
        for x in range(width):
            for i in range(n_images):
                sums[y + 1, x + 1, i] = sums[y + 1, x, i] + pixels[y, x, i]
        for x in range(width):
            for i in range(n_images):
                sums[y + 1, x + 1, i] += sums[y, x + 1, i]


@step
def _fits(feature: Any, height: int, width: int) -> bool:
    down, across, cell_height, cell_width, top, left = feature
    return (
        0 < down <= 3
        and 0 < across <= 3
        and 0 <= top < height
        and 0 <= left < width
        and 0 < cell_height <= (height - top) // down
        and 0 < cell_width <= (width - left) // across
    )


@step
def _corners(integral: np.ndarray, top: int, left: int, height: int, width: int) -> tuple:
    above, below = integral[top], integral[top + height]
    return above[left], above[left + width], below[left], below[left + width]


@step
def _sum_within(corners: tuple, row: int) -> float:
    top_left, top_right, bottom_left, bottom_right = corners
    image = np.uint64(row)
    return (bottom_right[image] - bottom_left[image]) - (top_right[image] - top_left[image])
