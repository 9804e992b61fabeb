"""Features that are drawn and computed on demand, from any kind of sample."""

from skstump.extractors.base import FeatureExtractor, NumbaFeatureExtractor
from skstump.extractors.dense import DenseExtractor

__all__ = ["DenseExtractor", "FeatureExtractor", "NumbaFeatureExtractor"]
