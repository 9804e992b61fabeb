"""Features that are drawn and computed on demand, from any kind of sample."""

from skstump.extractors.base import FeatureExtractor, NumbaFeatureExtractor
from skstump.extractors.dense import DenseExtractor
from skstump.extractors.haar import HaarFeatures
from skstump.extractors.linear import LinearCombinations
from skstump.extractors.pixels import PixelDifferences

__all__ = [
    "DenseExtractor",
    "FeatureExtractor",
    "HaarFeatures",
    "LinearCombinations",
    "NumbaFeatureExtractor",
    "PixelDifferences",
]
