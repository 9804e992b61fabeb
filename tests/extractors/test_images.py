import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skstump.extractors import HaarFeatures, PixelDifferences
from tests.extractors.values import all_features, values

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 3, 4))
both = pytest.mark.parametrize("kind", [HaarFeatures, PixelDifferences])
seeded = settings(derandomize=True, deadline=None, max_examples=25)
shapes = st.tuples(st.integers(1, 6), st.integers(1, 6)).filter(lambda shape: shape != (1, 1))


def images_with_gaps(shape, share_missing):
    rng = np.random.default_rng(shape)
    return np.where(rng.random((5, *shape)) < share_missing, np.nan, rng.normal(size=(5, *shape)))


def haar_by_hand(image, feature):
    down, across, cell_height, cell_width, top, left = feature
    signs = (-1) ** np.add.outer(np.arange(down), np.arange(across))
    mask = np.kron(signs, np.ones((cell_height, cell_width)))
    return np.sum(mask * image[top : top + len(mask), left : left + mask.shape[1]])


@seeded
@given(shapes)
def test_haar_space_holds_every_pattern_that_fits_once(shape):
    height, width = shape
    expected = [
        [down, across, cell_height, cell_width, top, left]
        for down, across in [(1, 2), (1, 3), (2, 1), (2, 2), (3, 1)]
        for cell_height, cell_width in itertools.product(range(1, 7), repeat=2)
        for top in range(height - down * cell_height + 1)
        for left in range(width - across * cell_width + 1)
    ]
    haar = HaarFeatures(shape).fit(np.zeros((1, *shape)))
    assert sorted(all_features(haar).tolist()) == expected
    haar.check_features(np.array(expected))


@seeded
@given(shapes, st.sampled_from([0, 0.1]))
def test_haar_values_are_sums_of_pixels(shape, share_missing):
    X, rows = images_with_gaps(shape, share_missing), [3, 0, 3, 4]
    haar = HaarFeatures(shape).fit(X)
    features = all_features(haar)
    expected = [[haar_by_hand(X[row], feature) for row in rows] for feature in features]
    assert_allclose(values(haar, X, features, rows), expected, atol=1e-12)


def test_an_infinite_pixel_spoils_only_the_haar_features_over_it():
    X = np.array([[[np.inf, 5.0, 3.0]]])
    features = [[1, 2, 1, 1, 0, 0], [1, 2, 1, 1, 0, 1]]
    assert_array_equal(values(HaarFeatures((1, 3)).fit(X), X, features), [[np.nan], [2]])


@seeded
@given(shapes, st.sampled_from([0, 0.1]))
def test_pixel_differences_cover_every_pair_once(shape, share_missing):
    X, rows = images_with_gaps(shape, share_missing), [3, 0, 3, 4]
    pairs = PixelDifferences(shape).fit(X)
    features, flat = all_features(pairs), X.reshape(5, -1)[rows]
    expected = list(itertools.combinations(range(flat.shape[1]), 2))
    assert sorted(tuple(sorted(pair)) for pair in features.tolist()) == expected
    assert_array_equal(
        values(pairs, X, features, rows), [flat[:, a] - flat[:, b] for a, b in features]
    )
    pairs.check_features(features)


@both
@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: np.asfortranarray(X, np.float32),
        lambda X: X.reshape(6, -1),
        lambda X: X.tolist(),
        lambda X: [X[0].ravel(), *X[1:]],
        lambda X: pd.Series(list(X), index=range(6, 0, -1)),
        lambda X: pd.DataFrame(X.reshape(6, -1)).astype("Int64"),
        lambda X: pl.DataFrame(X.reshape(6, -1)),
    ],
)
def test_any_container_gives_the_same_values(kind, convert):
    extractor = kind((3, 4)).fit(convert(IMAGES))
    features = all_features(extractor)
    expected = values(extractor, IMAGES.astype(float), features)
    assert_array_equal(values(extractor, convert(IMAGES), features), expected)


@both
@pytest.mark.parametrize("convert", [lambda X: X, list])
def test_masked_pixels_are_missing(kind, convert):
    extractor = kind((3, 4)).fit(IMAGES)
    masked = convert(np.ma.masked_less(IMAGES, 30))
    assert_array_equal(
        extractor.prepare(masked), extractor.prepare(np.where(IMAGES < 30, np.nan, IMAGES))
    )


@both
def test_images_are_left_unchanged(kind):
    X = np.asfortranarray(images_with_gaps((3, 4), 0.3).reshape(5, -1))
    before = X.copy()
    kind((3, 4)).fit(X).prepare(X)
    assert_array_equal(X, before)


@both
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros((6, 4, 3)), r"got X of shape \(6, 4, 3\)"),
        (np.zeros((6, 13)), r"got X of shape \(6, 13\)"),
        (np.zeros((6, 3, 4, 3)), r"got X of shape \(6, 3, 4, 3\)"),
        (np.zeros((3, 4)), "one for each row of X"),
        ([np.zeros((3, 4)), np.zeros((2, 2))], r"image 1 has shape \(2, 2\)"),
        (["cat.png"], r"image 0 has shape \(\)"),
    ],
)
def test_images_of_the_wrong_size_are_refused(kind, X, message):
    with pytest.raises(ValueError, match=message):
        kind((3, 4)).fit(X)
    with pytest.raises(ValueError, match=message):
        kind((3, 4)).fit(IMAGES).prepare(X)


@both
def test_sparse_images_are_refused(kind):
    with pytest.raises(TypeError, match="sparse"):
        kind((3, 4)).fit(IMAGES).prepare(sparse.csr_array(IMAGES.reshape(6, -1)))


@both
@pytest.mark.parametrize("shape", [12, None, (12,), (3, 4, 1), (3, 0), (3.0, 4.0), (1, 1), "34"])
def test_bad_image_shapes_are_refused(kind, shape):
    with pytest.raises(ValueError, match="image_shape"):
        kind(shape).fit(IMAGES)


@pytest.mark.parametrize(
    ("kind", "feature"),
    [
        (PixelDifferences, [0, 12]),
        (PixelDifferences, [-1, 3]),
        (PixelDifferences, [1]),
        (HaarFeatures, [1, 2, 1, 2, 0, 1]),
        (HaarFeatures, [2, 1, 1, 1, 2, 0]),
        (HaarFeatures, [1, 2, 1, 1, -1, 0]),
        (HaarFeatures, [1, 2, 0, 1, 0, 0]),
        (HaarFeatures, [2, 2, 2**62, 2**62, 0, 0]),
        (HaarFeatures, [0, 2, 1, 1, 0, 0]),
        (HaarFeatures, [1, 2, 1, 1, 0]),
    ],
)
def test_features_outside_the_image_are_refused_and_never_read(kind, feature):
    extractor = kind((3, 4)).fit(IMAGES)
    with pytest.raises(ValueError):
        extractor.check_features(np.array([feature]))
    with pytest.raises(ValueError, match="A feature is not"):
        values(extractor, IMAGES, [feature])


@both
def test_every_feature_has_its_own_name(kind):
    extractor = kind((3, 4)).fit(IMAGES)
    assert len(set(map(extractor.describe, all_features(extractor)))) == extractor.n_features_


@both
def test_a_huge_space_is_drawn_from_without_being_built(kind):
    extractor = kind((400, 400)).fit(np.zeros((1, 400, 400)))
    features = extractor.sample_features(np.random.default_rng(0), 50)
    assert extractor.n_features_ > 10**10
    assert len(np.unique(features, axis=0)) == 50
    extractor.check_features(features)
