import numpy as np

from skstump.extractors.source import FeatureSource


def all_features(extractor):
    return extractor.sample_features(np.random.default_rng(0), extractor.n_features_ + 1)


def values(extractor, X, features, rows=None):
    """The features' values as the estimators get them, of shape (features, rows)."""
    source = FeatureSource(extractor, X)
    return source.columns(np.asarray(features), np.arange(len(X)) if rows is None else rows)
