"""Every container gives the matrix that the same values give as a float64 array."""

import datetime as dt
import itertools
import pickle
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from skstump._input import Column, schema
from tests.input.readers import dense, fit

nan = np.nan
LIBRARIES = {
    "pandas": pd.DataFrame,
    "objects": lambda data: pd.DataFrame(data, dtype=object),
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas-arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
}


@pytest.fixture(autouse=True, params=[0, 200], ids=["by-column", "by-cell"], scope="module")
def both_paths(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "_CELLS_FOR_A_CALL", request.param)
        yield


def column(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def read(model, X):
    return dense(model._read(X)).ravel()


GRID = np.arange(12).reshape(4, 3)


@pytest.mark.parametrize(
    "X",
    [
        *(
            GRID.astype(dtype)
            for dtype in ("u1", "i2", "u8", "f2", "f4", ">f8", "g", "O", "U", "S")
        ),
        GRID.astype(str).astype("T"),
        np.repeat(GRID.astype(float), 2, axis=1)[:, ::2],
        np.asfortranarray(GRID),
        np.ma.array(GRID),
        sparse.csr_matrix(GRID).todense(),
        GRID.tolist(),
        tuple(map(tuple, GRID)),
        list(GRID),
        [[Decimal(int(value)) for value in row] for row in GRID],
        pd.DataFrame(GRID),
        pd.DataFrame(GRID).astype(pd.SparseDtype(int, 0)),
    ],
)
def test_arrays_and_lists(X):
    for matrix in fit(X).training_.X, fit(GRID)._read(X):
        assert type(matrix) is np.ndarray and matrix.flags.forc
        assert matrix.dtype == np.float64 or matrix.dtype == X.dtype == np.float32
        assert_array_equal(matrix, GRID)


def test_float64_is_not_copied(tmp_path):
    X = np.random.default_rng(0).random((300, 3))
    np.save(tmp_path / "X.npy", X)
    for given_X in X, np.asfortranarray(X), np.load(tmp_path / "X.npy", mmap_mode="r"):
        assert np.shares_memory(fit(given_X).training_.X, given_X)
    assert fit(X)._read(X) is X
    assert np.shares_memory(fit(pd.DataFrame(X, copy=False)).training_.X, X)


@pytest.mark.parametrize("dtype", [int, float, object])
def test_masked_values_are_missing(dtype):
    X = np.ma.masked_equal(np.array([[1], [-999], [3]], dtype), -999)
    assert_array_equal(fit(X).training_.X.ravel(), [1, nan, 3])
    assert_array_equal(read(fit(X), X), [1, nan, 3])
    assert_array_equal(read(fit(X), list(X)), [1, nan, 3])
    assert X.data[1, 0] == -999


DAY = dt.datetime(1970, 1, 2)
MIXED = {
    "float": [0.5, None, -np.inf],
    "int": [None, 2, 3],
    "bool": [True, False, None],
    "text": ["b", None, "a"],
    "moment": [DAY, DAY + dt.timedelta(milliseconds=250), None],
    "day": [DAY.date(), None, dt.date(1969, 12, 31)],
    "span": [None, dt.timedelta(minutes=1), dt.timedelta(seconds=-1.5)],
    "clock": [dt.time(1), None, dt.time(0, 0, 30)],
    "decimal": [Decimal("0.10"), Decimal("7.25"), None],
    "empty": [None, None, None],
}
MIXED_MATRIX = np.array(
    [
        [0.5, nan, 1, 1, 86400, 86400, nan, 3600, 0.1, nan],
        [nan, 2, 0, nan, 86400.25, nan, 60, nan, 7.25, nan],
        [-np.inf, 3, nan, 0, nan, -86400, -1.5, 30, nan, nan],
    ]
)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_type_in_every_library(library):
    model = fit(LIBRARIES[library](MIXED))
    assert_array_equal(model.training_.X, MIXED_MATRIX)
    assert model.schema_ == fit(pd.DataFrame(MIXED)).schema_
    assert model.schema_.n_levels.tolist() == [0, 0, 0, 3, 0, 0, 0, 0, 0, 0]
    for make in LIBRARIES.values():
        assert_array_equal(model._read(make(MIXED)), MIXED_MATRIX)
        for i in range(3):  # alone in its batch, a missing value has no type
            row = make({name: values[i : i + 1] for name, values in MIXED.items()})
            assert_array_equal(model._read(row), MIXED_MATRIX[i : i + 1])


@pytest.mark.parametrize("library", LIBRARIES)
def test_rows_of_zero_weight_leave_no_trace(library):
    data = {"text": ["a", "b", "c"], "x": [1.0, 2.0, 3.0]}
    model = fit(LIBRARIES[library](data), sample_weight=[1, 0, 2])
    assert model.schema_.columns[0].levels == ("a", "c")
    assert_array_equal(model.training_.X, [[0, 1], [1, 3]])


def test_lists_of_mixed_rows_keep_their_types():
    rows = [list(row) for row in zip(*MIXED.values(), strict=True)]
    assert_array_equal(fit(rows).training_.X, MIXED_MATRIX)
    rows = [[1.5, "b"], [nan, "a"], [2, nan]]
    for X in rows, np.array(rows, object), np.array(rows, object).astype(str):
        for other in rows, np.array(rows, object).astype(str):
            assert_array_equal(fit(X)._read(other), [[1.5, 1], [nan, 0], [2, nan]])


@pytest.mark.parametrize(
    "missing", [None, nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.ma.masked]
)
def test_every_missing_value_in_an_object_column(missing):
    for values, expected in ([2, 1], [2, 1]), (["b", "a"], [1, 0]), ([DAY, DAY], [86400] * 2):
        X = np.fromiter([*values, missing], object)[:, None]
        assert_array_equal(read(fit(X), X), [*expected, nan])


def test_polars_integer_types_keep_their_values():
    X = pl.DataFrame(
        [
            pl.Series("a", [2**24 + 1, None], pl.Int32),
            pl.Series("b", [0.5, 1], pl.Float32),
            pl.Series("c", [2**63, 1], pl.UInt64),
            pl.Series("d", [-(2**70), 1], pl.Int128),
            pl.Series("e", [True, None]),
        ]
    )
    assert_array_equal(
        fit(X).training_.X, [[2**24 + 1, 0.5, 2.0**63, -(2.0**70), 1], [nan, 1, 1, 1, nan]]
    )


@pytest.mark.parametrize(
    "X",
    [
        column(["c", "new", "a"]),
        column(["c", "new", "a"], pd.CategoricalDtype(["new", "c", "b", "a"], ordered=True)),
        column(["c", pd.NA, "a"], "string"),
        pl.DataFrame({"x": ["c", "new", "a"]}, {"x": pl.Categorical}),
        pl.DataFrame({"x": ["c", None, "a"]}, {"x": pl.Enum(["z", "c", "a"])}),
        pa.table({"x": pa.array(["c", None, "a"], pa.string_view())}),
        pa.table({"x": pa.chunked_array([["c"], [None, "a"]])}),
        pa.table(
            {"x": pa.chunked_array([pa.array(v).dictionary_encode() for v in (["c"], [None, "a"])])}
        ),
    ],
)
def test_levels_match_by_value(X):
    model = fit(column(["b", "c", "a"], pd.CategoricalDtype(["c", "unused", "a", "b"])))
    assert model.schema_.columns[0].levels == ("a", "b", "c")
    is_new = "new" in str(X)
    assert_array_equal(read(model, X), [2, 3 if is_new else nan, 0])
    assert_array_equal(read(model, X[:1]), [2])


def test_ordered_levels_keep_their_order():
    order, values = ["low", "unused", "mid", "high"], ["high", "low", "mid"]
    frame = column(values, pd.CategoricalDtype(order, ordered=True))
    for X in frame, pa.table(frame), pl.DataFrame({"x": values}, {"x": pl.Enum(order)}):
        model = fit(X, monotonic_cst={"x": 1})
        assert model.schema_.n_levels.tolist() == [0]
        assert_array_equal(read(model, column([*values, "unused"])), [2, 0, 1, nan])


def test_intervals_and_dates_can_be_levels():
    X = pd.DataFrame(
        {
            "band": pd.cut([15, 5, 25], [0, 10, 20, 30]),
            "day": pd.Categorical(pd.to_datetime(["2024-03-01", "2024-01-01", None])),
        }
    )
    model = fit(X)
    assert model.schema_.columns[0].levels == ("(0, 10]", "(10, 20]", "(20, 30]")
    for other in X, X.astype({"band": str, "day": "M8[ns]"}):
        assert_array_equal(model._read(other), [[1, 1], [0, 0], [2, nan]])


@pytest.mark.parametrize("dtype", [float, "float32", "Int64", "category", object])
def test_integer_levels_survive_a_change_of_type(dtype):
    for model in (
        fit(column([30, 1, 0], "category")),
        fit(column([30.0, 1, 0]), categorical_features=["x"]),
    ):
        assert repr(model.schema_.columns[0].levels) == "(0, 1, 30)"
        assert_array_equal(read(model, column([30, None, 1, 7], dtype)), [2, nan, 1, 3])
        assert_array_equal(read(model, column([True, False])), [1, 0])


def test_long_integer_levels_stay_apart():
    data = {"x": [2**60 + 1, None, 2**60]}
    for X in (
        column(data["x"], "Int64"),
        column(data["x"], object),
        pl.DataFrame(data),
        pa.table(data),
    ):
        model = fit(X, categorical_features=[0])
        assert_array_equal(read(model, X), [1, nan, 0])
        with pytest.raises(ValueError, match=r"'x'.*too long"):
            model._read(column(data["x"], float))


def test_levels_of_mixed_types_match_in_either_form():
    model = fit(column([1, "1", 2.0, "more"], object))
    assert_array_equal(model.training_.X.ravel(), [0, 0, 1, 2])
    for X in column([2, 1]), column([2.0, 1.0]), column(["2", "1"]):
        assert_array_equal(read(model, X), [1, 0])


@pytest.mark.parametrize(
    ("fitted", "passed"),
    [
        (["a", "b"], [0, 1]),
        (["1", "2"], [1, 2]),
        (["a", "b"], [DAY, DAY]),
        (pd.Categorical([1, 2]), ["a", "b"]),
        ([1, 2], ["a", "b"]),
        ([1, 2], ["1", "2"]),
        ([1, 2], [1, "b"]),
        ([1, 2], [DAY, DAY]),
        ([DAY, DAY], [1.0, 2.0]),
        ([DAY, DAY], ["01/02/2024"]),
        ([DAY, DAY], [dt.timedelta(1)]),
    ],
)
def test_a_column_of_another_kind_is_refused(fitted, passed):
    with pytest.raises(ValueError, match="column 'x'"):
        fit(column(fitted))._read(column(passed))


def test_codes_in_a_bare_array_are_refused():
    with pytest.warns(UserWarning, match="feature names"), pytest.raises(ValueError, match="'x'"):
        fit(column(["a", "b"]))._read(np.array([[0.0]]))
    with pytest.raises(ValueError, match="column 0"):
        fit(np.array([["a"], ["b"]]))._read(np.array([[0.0]]))


def test_a_column_that_was_empty_accepts_anything():
    assert_array_equal(read(fit(column([nan, nan])), column(["a", "b"])), [nan, nan])


@pytest.mark.parametrize("value", [{"a": 1}, [1], (1, 2), object()])
def test_other_objects_are_refused(value):
    with pytest.raises(TypeError, match="column 'x'"):
        fit(column([1, value], object))


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(-(9 * 10**12), 9 * 10**12))
def test_one_instant_is_one_value(milliseconds):
    moment = np.array([milliseconds], "M8[ms]")
    model = fit(column(moment))
    zoned = pd.Series(moment).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").to_frame("x")
    same = [column(moment.astype(f"M8[{unit}]")) for unit in ("us", "ns")]
    same += [zoned, zoned.astype(object), pl.from_pandas(zoned), pa.table(zoned)]
    same += [column(moment.tolist(), object), column(moment.astype(str))]
    assert model.training_.X[0, 0] == pytest.approx(milliseconds / 1000, rel=1e-12)
    for X in same:
        assert_array_equal(model._read(X), model.training_.X)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(*[st.lists(st.none() | st.text("ab é'", max_size=2), min_size=1, max_size=8)] * 2)
def test_levels_against_a_plain_lookup(seen, new):
    levels = sorted(set(seen) - {None})
    codes = {level: code for code, level in enumerate(levels)} | {None: nan}
    expected = [codes.get(value, len(levels) or nan) for value in new]
    for make in LIBRARIES.values():
        assert_array_equal(read(fit(make({"x": seen})), make({"x": new})), expected)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_sparse_formats(layout):
    matrix = fit(sparse.csr_matrix(GRID).asformat(layout)).training_.X
    assert type(matrix) is sparse.csr_array and matrix.dtype == np.float64
    assert_array_equal(matrix.toarray(), GRID)


def test_untidy_sparse_input_is_tidied_in_a_copy():
    parts = np.array([1.0, 2, 3, 0, nan]), np.array([2, 0, 2, 1, 0]), np.array([0, 3, 5])
    X = sparse.csr_array(tuple(part.copy() for part in parts), shape=(2, 3))
    matrix = fit(X).training_.X
    assert_array_equal(matrix.data, [2, 4, nan])
    assert_array_equal(matrix.indices, [0, 2, 0])
    for now, before in zip((X.data, X.indices, X.indptr), parts, strict=True):
        assert_array_equal(now, before)


def test_sparse_categories_equal_dense_ones():
    X = np.array([[0, -1, 5], [2, 0, 0], [0, 7, 9]])
    model = fit(sparse.csc_array(X), categorical_features=[1], sample_weight=[1, 1, 2])
    expected = fit(X, categorical_features=[1]).training_.X
    assert_array_equal(model.training_.X.toarray(), expected)
    assert_array_equal(model._read(sparse.coo_array(X)).toarray(), expected)


def test_sparse_indices_out_of_range_are_refused():
    X = sparse.csr_array(np.eye(3))
    X.indices[0] = 99
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        fit(X)


def test_moved_columns_are_noticed_whatever_their_labels():
    for labels in ["a", "b", "c"], [0, 1, 2], ["a", 1, (2, 3)]:
        X = pd.DataFrame(GRID, columns=labels)
        model = fit(X)
        assert hasattr(model, "feature_names_in_") == (labels == ["a", "b", "c"])
        with pytest.raises(ValueError, match="same order"):
            model._read(X.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame(GRID, columns=["a", "b", "a"]), "more than one column named 'a'"),
        ([[1, 2], [3]], "same length"),
        (column([1j, 2]), "Complex data"),
        (column([10**400, 1], object), "column 'x'"),
        (column([DAY, 1], object), "mixes dates and numbers"),
        (pd.Series([1, 2]), "Reshape your data"),
        (pd.Series({"a": 1, "b": "x"}), r"X\.iloc\[\[i\]\].*to_dict"),
        (pl.LazyFrame({"x": [1]}), "lazy"),
    ],
)
def test_malformed_tables_are_refused(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(GRID).fit(X, [0, 1, 2, 3][: len(X) if hasattr(X, "__len__") else 1])


@pytest.mark.parametrize("X", [[], np.empty(0), np.empty((0, 1)), column([]), {"x": []}])
def test_no_rows_are_called_so(X):
    with pytest.raises(ValueError, match="X has no rows"):
        fit(column([1, 2]))._read(X)


def test_reading_does_not_change_a_pickle():
    model = fit(column(["a", "b"]))
    before = pickle.dumps(model.schema_)
    model._read(column(["b"]))
    assert pickle.dumps(model.schema_) == before


def test_dates_beyond_the_range_of_python():
    X = pl.DataFrame({"x": [10**8]}).cast(pl.Date)
    for table in X, X.to_arrow():
        assert_array_equal(read(fit(table), table), [86400 * 10**8])


def test_an_arrow_dictionary_may_repeat_a_level():
    X = pa.table({"x": pa.DictionaryArray.from_arrays([0, 1, 2], ["a", "a", "b"])})
    assert_array_equal(fit(X).training_.X.ravel(), [0, 0, 1])


def chunks(*orders, ordered=True):
    frames = (column(pd.Categorical(order, order, ordered=ordered)) for order in orders)
    return pa.concat_tables(map(pa.table, frames))


def test_chunks_may_hold_more_levels_together_than_their_codes_can_count():
    first, second = ([f"{prefix}{i:03}" for i in range(100)] for prefix in "ab")
    X = chunks(first, second, first, second, ordered=False)
    assert_array_equal(read(fit(X), X), np.tile(np.arange(200), 2))


def test_ordered_chunks_give_the_one_order_that_they_allow():
    X = chunks(["lo", "hi"], ["mid", "hi"], ["lo", "mid"])
    assert fit(X).schema_.columns[0] == Column("ordered", ("lo", "mid", "hi"))
    assert_array_equal(fit(X).training_.X.ravel(), [0, 2, 1, 2, 0, 1])
    for unsettled in chunks(["lo", "hi"], ["mid", "hi"]), chunks(["lo", "hi"], ["hi", "lo"]):
        assert fit(unsettled).schema_.columns[0].kind == "category"


@pytest.mark.parametrize("name", ["^a.*$", "*", ""])
def test_a_polars_name_is_not_a_pattern(name):
    for values in ["y", "x", None, "x"], [1, 0, None, 0], [True, False, None, False]:
        X = pl.DataFrame({"ab": [4.0, 5, 6, 7], name: values, "ac": list("pppp")})
        model = fit(X, sample_weight=[1, 1, 1, 0])
        assert_array_equal(model.training_.X, [[4, 1, 0], [5, 0, 0], [6, nan, 0]])
        assert_array_equal(model._read(X)[:3], model.training_.X)


def test_rows_are_left_out_of_any_arrow_column():
    X = pa.table({"x": pa.array(list("abc"), pa.string_view())})
    assert fit(X, sample_weight=[0, 1, 1]).schema_.columns[0].levels == ("b", "c")


@pytest.mark.parametrize(
    ("fitted", "given"),
    [(["a", "b", "c"], ["b", "a", 0]), (["a", "b", 0], ["b", "a", "c"]), ([0, 1, 2], [1, 0, 2])],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_labels_of_mixed_types_are_not_read_by_position(fitted, given):
    with pytest.raises(ValueError, match="same order"):
        fit(pd.DataFrame(GRID, columns=fitted))._read(pd.DataFrame(GRID, columns=given))


@pytest.mark.parametrize("typed", ["Yes", " yes", "YES\t"])
@pytest.mark.filterwarnings("error")
def test_a_level_in_another_case_or_with_blanks_is_named(typed):
    model = fit(column(["yes", "no"]))
    for X in column(["no", typed]), {"x": ["no", typed]}, pl.DataFrame({"x": ["no", typed]}):
        with pytest.warns(UserWarning, match=f"'x'.*{re.escape(repr(typed))}.*'yes'"):
            assert_array_equal(read(model, X), [0, 2])
    assert_array_equal(read(model, column(["maybe"], pd.CategoricalDtype(["maybe", typed]))), [2])


PANDAS_COLUMNS = [
    pd.Series([1, 2**53 + 1, 3]),
    pd.Series([1, 2, 3], dtype="u1"),
    pd.Series([0.1, nan, 3], dtype="f4"),
    pd.Series([True, False, True]),
    pd.Series([None, 2, 3], dtype="Int64"),
    pd.Series([None, 0.1, 3], dtype="Float32"),
    pd.Series([None, True, False], dtype="boolean"),
    pd.Series([None, 0.1, 3], dtype="double[pyarrow]"),
    pd.Series([0, 0, 3], dtype="Sparse[int]"),
    pd.Series(pd.Categorical([None, 2, 2**60 + 1])),
    pd.Series(pd.Categorical([None, True, False])),
    pd.Series(pd.Categorical([None, "a", "b"])),
    pd.Series([None, "a", "b"], dtype="string"),
    pd.Series(np.array(["NaT", "2024-01-01", "9000-01-01"], "M8[s]")),
    pd.Series(np.array([1, "NaT", 10**18], "M8[ns]")),
    pd.Series(np.array([1, "NaT", 5], "m8[ms]")),
]


@pytest.mark.filterwarnings("error")
def test_one_pandas_row_equals_a_batch_for_any_two_dtypes():
    for first, second in itertools.combinations(PANDAS_COLUMNS, 2):
        X = pd.DataFrame({"a": first, "b": second})
        model = fit(X)
        assert_array_equal([read(model, X[i : i + 1]) for i in range(3)], model.training_.X)
