"""Selection, against each tree's own arrays and against the walk of single rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skstump import BlendedForestRegressor, BreimanForestClassifier, BreimanForestRegressor
from skstump._kernels.selection.index import HALVES, LEVELS, NUMBERS
from skstump._kernels.selection.plan import MOST_CHOICES
from skstump._model.sums import LARGEST_SUM, Combinations
from skstump._model.terms import Term
from skstump.trees import Forest, Tree, _selector
from tests.forest.reference import apply_tree, predict_trees
from tests.test_trees import STUMP, THREE_COLUMNS, VALUES, random_tree

HALF_STEPS = [-700.0, -1.5, -0.5, 0.0, 0.5, 1.0, 15.5, 1200.0]


def selecting(forest):
    """Make the next batch of any size go through a Selector, and return that."""
    walker = forest.walker
    walker.fewest_to_select = walker.rows_to_wait = 0
    walker._selector.pays = True
    return walker._selector


def around(rng, thresholds, n_rows):
    """Draw rows on and beside the thresholds, and with levels that no tree has seen."""
    near = [np.nextafter(thresholds, side) for side in (-np.inf, thresholds, np.inf)]
    X = rng.choice([*np.ravel(near), -1e308, 1e308, -np.inf, np.inf], (n_rows, 3))
    X[:, 2] = rng.integers(75, size=n_rows)
    return X


def check(forest, X):
    assert forest.walker.selects_whole(X) or forest.walker._pays_to_march(X, 4, len(X))
    by_tree = predict_trees(forest, X)
    found, leaves = forest.predict(X, 1), forest.apply(X, 1)
    assert_array_equal(found, sum(by_tree) / len(by_tree))
    assert_array_equal(leaves.T, [apply_tree(tree, X) for tree in forest.trees])
    assert_array_equal(found[-20:], [forest.predict(row[None])[0] for row in X[-20:]])


@pytest.mark.parametrize("n_outputs", [0, 3])
@pytest.mark.parametrize("gaps", [0.0, 0.1])
@pytest.mark.parametrize(("thresholds", "kind"), [(VALUES, NUMBERS), (HALF_STEPS, HALVES)])
@pytest.mark.parametrize("most_levels", [62, 70])
def test_any_split_is_selected_as_it_is_walked(n_outputs, gaps, thresholds, kind, most_levels):
    rng = np.random.default_rng(0)
    shape = n_outputs, thresholds, [1, 3, most_levels]
    forest = Forest([random_tree(rng, size, *shape) for size in (40, 0, 1, 63, 64)], THREE_COLUMNS)
    selector = selecting(forest)
    assert selector.is_whole == (most_levels == 62)  # more levels make a list, which is walked
    assert list(selector.stages[0].columns.kinds) == [kind, kind, LEVELS]
    for n_rows, order in (300, "C"), (512, "F"), (1100, "F"), (1025, "C"):
        X = around(rng, thresholds, n_rows)
        check(forest, np.asarray(np.where(rng.random(X.shape) < gaps, np.nan, X), order=order))


@pytest.mark.parametrize("n_splits", [700, MOST_CHOICES + 100])
def test_large_trees_are_selected_whole_or_walked_on_from_their_tops(n_splits, monkeypatch):
    monkeypatch.setattr(_selector, "_CHOICES_A_STAGE", MOST_CHOICES + 100)
    monkeypatch.setattr(_selector, "_ENDS_AT_ONCE", 1000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_splits + 1, 3))
    model = BreimanForestRegressor(4, min_samples_leaf=1, bootstrap=False, oob_score=False)
    forest = model.fit(X, rng.normal(size=len(X))).forest_
    selector = selecting(forest)
    assert selector.is_whole == (n_splits == 700)
    assert len(selector.stages) > 1
    X[::7, 0] = np.nan
    check(forest, X)
    check(forest, X.astype(np.float32)[::-1])


def test_a_top_stops_at_the_most_choices():
    n_splits = MOST_CHOICES + 50
    chain = np.arange(n_splits)
    right = np.append(chain[1:], 2 * n_splits)
    tree = Tree(n_splits + chain, right, chain * 0, chain / 3, np.arange(n_splits + 1.0))
    forest = Forest([tree, *[Tree(**STUMP)] * 3], THREE_COLUMNS)
    assert len(selecting(forest).stages[0].tops.ends) == MOST_CHOICES + 1 + 3 * 2
    check(forest, np.linspace(-1, n_splits / 3 + 1, 3000).reshape(-1, 3))


def test_a_column_with_more_cuts_than_a_rank_can_count():
    rng, chain = np.random.default_rng(0), np.arange(511)
    cuts = np.sort(rng.random((130, 511)))
    level = np.log2(chain + 1).astype(int)
    in_order = (2 * (chain + 1 - 2**level) + 1) * 2 ** (8 - level) - 1
    shape = 2 * chain + 1, 2 * chain + 2, chain * 0
    trees = [Tree(*shape, own[in_order], np.arange(512.0)) for own in cuts]
    forest, X = Forest(trees, THREE_COLUMNS), rng.choice(cuts.ravel(), (600, 3))
    assert selecting(forest).stages[0].columns.top_ranks[0] > 2**15
    assert_array_equal(forest.apply(X).T, [own.searchsorted(X[:, 0], "right") for own in cuts])


def test_trees_without_splits():
    empty = np.zeros(0, int)
    forest = Forest([Tree(empty, empty, empty, [], [2.5])] * 2, THREE_COLUMNS)
    assert selecting(forest).is_whole
    check(forest, np.zeros((70, 3)))


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (BreimanForestRegressor(40), "predict_interval"),
        (BreimanForestClassifier(40), "predict_proba"),
        (BlendedForestRegressor(20), "predict"),
    ],
    ids=["intervals", "votes", "blend"],
)
def test_only_many_rows_make_a_selector_and_they_keep_their_bits(model, method):
    X = np.random.default_rng(0).random((9000, 4))
    y = (X[:300, 0] + X[:300, 1] * X[:300, 2]) * 2
    predict = getattr(model.fit(X[:300], y.astype(int)), method)
    forests = [term.function for term in model.fitted_.terms if isinstance(term.function, Forest)]
    walked = predict(X[:700])
    assert not any("_selector" in vars(forest.walker) for forest in forests)
    selected = predict(X)
    assert forests
    assert all(vars(forest.walker)["_selector"].pays for forest in forests)
    assert_array_equal(selected[:700], walked)
    assert_array_equal(model.set_params(n_jobs=2).predict(X)[-1:], model.predict(X[-1:]))


@pytest.mark.parametrize("n_rows", [1, 16, 37])
def test_sums_of_columns_are_rounded_and_clipped(n_rows):
    rng = np.random.default_rng(0)
    coefficients = np.float32([[0.5, 0, 0], [0, 0, 0], [1, -2, 0.25], [0, 300, 0]])
    sums = Combinations(np.arange(3), np.zeros(3), np.ones(3), coefficients)
    X = rng.integers(-8, 9, (n_rows, 3)).astype(float)
    expected = np.rint(X @ coefficients.T).clip(-LARGEST_SUM, LARGEST_SUM)
    assert_array_equal(sums.add_up(sums.standardise(X)).T, expected)
    assert_array_equal(sums.widen(X), np.hstack([X, expected]))
    assert_array_equal(sums.widen(sparse.csr_array(X)).toarray(), np.hstack([X, expected]))


@pytest.mark.parametrize("n_outputs", [0, 2])
def test_sums_are_selected_on_without_being_stored(n_outputs):
    rng = np.random.default_rng(0)
    coefficients = np.float32([[40, -25], [0, 90]])
    sums = Combinations(np.array([0, 0]), np.array([0.1, -1]), np.array([1, 0.7]), coefficients)
    shape = {"left": [1, 3, 5], "right": [2, 4, 6], "feature": [1, 2, 0]}
    leaves = rng.normal(size=(6, 4, n_outputs) if n_outputs else (6, 4))
    cuts = np.column_stack([rng.integers(-99, 99, 6) / 2, rng.normal(size=(6, 2)) * [99, 1]])
    trees = [Tree(**shape, threshold=c, leaves=own) for c, own in zip(cuts, leaves, strict=True)]
    term, X = Term(Forest(trees, THREE_COLUMNS), derived=sums), rng.normal(size=(1100, 1))
    X[::9] = np.nan
    expected = sum(predict_trees(term.function, sums.widen(X))) / 6
    assert selecting(term.function).is_whole
    assert_array_equal(term.scores(X, 1), expected)


@pytest.mark.parametrize("model", [BreimanForestRegressor, BlendedForestRegressor])
def test_a_fit_does_not_wait_for_selection_to_compile(model, monkeypatch):
    monkeypatch.setattr("skstump.trees.walker.Selector", None)
    X = np.random.default_rng(0).random((3000, 3))
    assert model(20).fit(X, X[:, 0] * X[:, 1]).oob_score_ > 0.9
