import numpy as np
import pandas as pd
import pytest

from skstump import BreimanForestClassifier, BreimanForestRegressor, StumpBoostRegressor
from skstump.extractors import DenseExtractor, LinearCombinations
from skstump.inspection import tree_to_text
from skstump.trees import Forest, Tree
from tests.export import models


def conditions(values, name="c"):
    """Return the two conditions of a split of the first value from the second."""
    frame = pd.DataFrame({name: values}).iloc[[0, 1] * 10]
    model = BreimanForestRegressor(1, bootstrap=False, derive_features=False).fit(
        frame, [1, 2] * 10
    )
    lines = sorted(tree_to_text(model).split("\n"), key=lambda line: line.rpartition(": ")[2])
    return [line[4:].rpartition(": ")[0].removesuffix(" or missing") for line in lines]


def test_each_kind_of_column_is_written_in_its_own_terms():
    days = pd.to_datetime(["2020-01-01", "2020-01-03"])
    assert conditions(days) == ["c < 2020-01-02", "c >= 2020-01-02"]
    assert conditions(pd.to_timedelta([0, 120], "s")) == ["c < 0:01:00", "c >= 0:01:00"]
    sizes = pd.Categorical(["s", "l"], ["s", "l"], ordered=True)
    assert conditions(sizes) == ["c in {'s'}", "c in {'l'}"]
    assert conditions([np.nan, 1.0]) == ["c is missing", "c is not missing"]
    first, second = conditions(["a", "b"])
    assert first in ("c in {'a'}", "c not in {'b'}")
    assert second in ("c in {'b'}", "c not in {'a'}")


def test_users_text_cannot_forge_a_line():
    first, _ = conditions(["a\n|-- b", "\x1b[2J"], name="x\n|-- y")
    assert first.startswith(r"'x\n|-- y' ")
    assert first.isprintable()


def test_levels_without_a_name_go_where_the_text_says():
    fitted = BreimanForestRegressor(1).fit([["a"], ["b"], ["c"]] * 9, np.arange(27)).forest_
    tree = Tree([1], [2], [0], [np.nan], [1.0, 2.0], levels={0: [1, 3]})
    tree._schema = fitted.schema
    forest = Forest([tree], fitted.feature_extractor)
    assert forest.predict([["b"], ["new"], ["a"]]).tolist() == [1, 1, 2]
    assert tree_to_text(forest).split("\n") == [
        "|-- x0 not in {'a', 'c'}: 1 (weight 1)",
        "|-- x0 in {'a', 'c'} or missing: 2 (weight 1)",
    ]


def test_a_branch_that_is_cut_off_shows_its_weighted_mean():
    tree = Tree([1, 2], [4, 3], [0, 1], [0.5, 7], [1.0, 5.0, 9.0], leaf_weights=[3, 1, 4])
    forest = Forest([tree], DenseExtractor().fit([[0, 0]]))
    assert tree_to_text(forest, max_depth=0) == "|-- all rows: 5.5 (weight 8, 3 leaves)"
    assert tree_to_text(forest, max_depth=1).startswith("|-- x0 < 0.5: 2 (weight 4, 2 leaves)\n")
    assert tree_to_text(forest, max_depth=None).split("\n")[:2] == [
        "|-- x0 < 0.5",
        "|   |-- x1 < 7: 1 (weight 3)",
    ]


def test_classes_extractors_and_deep_trees():
    voters = BreimanForestClassifier(1, bootstrap=False).fit([[0]] * 4, ["no", "yes", "yes", "yes"])
    assert "P('yes') = 0.75, P('no') = 0.25" in tree_to_text(voters)
    oblique = BreimanForestRegressor(1, feature_extractor=LinearCombinations())
    assert "z(x" in tree_to_text(oblique.fit(models.X, models.SIGNAL))
    assert tree_to_text(models.deep_tree()[0], max_depth=None).count("weight") == 1500


def test_bad_arguments_are_named():
    forest = models.fitted("forest")
    with pytest.raises(ValueError, match="tree must"):
        tree_to_text(forest, 5)
    with pytest.raises(ValueError, match="max_depth"):
        tree_to_text(forest, max_depth=-1)
    with pytest.raises(TypeError, match="got StumpBoostRegressor"):
        tree_to_text(StumpBoostRegressor(1).fit([[0]], [0]))
