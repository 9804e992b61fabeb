import datetime as dt
import io
import pickle
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import skstump
from skstump.impute import ForestImputer

GROUP = np.arange(90) % 3
DAYS = pd.to_datetime(["2024-01-01", "2024-07-06", "2025-03-30"])


def imputer(**parameters):
    return ForestImputer(10, n_jobs=1, **parameters)


def by_group(values, dtype=None):
    return pd.Series(values, dtype=dtype).take(GROUP).reset_index(drop=True)


def correlated(n_rows=400):
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(n_rows, 1)) + 0.2 * rng.normal(size=(n_rows, 4))
    return whole, np.where(rng.random(whole.shape) < 0.2, np.nan, whole)


#: Each of these follows from the row's group, so the right value of a gap is known.
COLUMNS = {
    "^float32$": by_group([0.5, 2, 8], "float32"),
    "Int8": by_group([1, 5, -3], "Int8"),
    "boolean": by_group([True, False, True], "boolean"),
    "flags": by_group([True, False, True], object),
    "decimal": by_group([Decimal("1.25"), Decimal("2.50"), Decimal("9.75")]),
    "text": by_group(["a", "a much longer one", "名"]),
    "category": by_group(["x", "y", "z"], pd.CategoricalDtype(["z", "unused", "y", "x"])),
    "ordered": by_group(["s", "m", "l"], pd.CategoricalDtype(["s", "m", "l"], ordered=True)),
    "timestamp": by_group(DAYS.as_unit("ms")),
    "zoned": by_group(DAYS.tz_localize("Europe/Paris")),
    "date": by_group(DAYS.date),
    "date as text": by_group(["2024-01-01T09:00+01:00", "2024-02-01", "2024-03-01 10:00:00"]),
    "day first": by_group(["26/12/2023", "01/02/2024", "05/11/2024"]),
    "seat": by_group(["12C", "3A", "40F"]),
    "duration": by_group(pd.to_timedelta([1, 30, 500], "h")),
    "time": by_group([dt.time(1), dt.time(12, 30), dt.time(23)]),
}
ONLY_PANDAS = {
    "numbered": by_group([10, 20, 30], "category"),
    "bands": by_group(pd.cut([1, 5, 9], [0, 3, 6, 10])),
    "days as levels": by_group(DAYS, "category"),
    "period": by_group(DAYS.to_period("M")),
    "objects": by_group(["a", "b", "c"], object),
    "sparse": by_group([0, 2, 4], "Sparse[float]"),
}
LIBRARIES = {
    "pandas": lambda frame: frame.set_axis(GROUP),
    "arrow in pandas": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(40)),
    "batch": pa.RecordBatch.from_pandas,
}


def with_gaps(columns):
    whole = pd.DataFrame({"group": GROUP, "again": GROUP} | columns)
    holed = whole.copy()
    for k, name in enumerate(columns):
        holed[name] = whole[name].mask((np.arange(90) + k) % 17 == 0)
    return whole, holed


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    else:
        assert actual.schema == expected.schema
        assert pa.table(actual).to_pylist() == pa.table(expected).to_pylist()


@estimator_checks.parametrize_with_checks([ForestImputer(3, n_jobs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_set_output_transform",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
    ],
)
def test_scikit_learns_checks_of_frames(name):
    getattr(estimator_checks, name)("ForestImputer", imputer())


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_type_comes_back_filled_and_as_it_was_given(library):
    whole, holed = with_gaps(COLUMNS | ONLY_PANDAS if library == "pandas" else COLUMNS)
    convert = LIBRARIES[library]
    given, fitted = convert(holed), imputer(max_features=None)
    assert_same(fitted.fit_transform(given), convert(whole))
    assert_same(given, convert(holed))
    for row in range(17):  # each column is all gaps in one of these
        assert_same(fitted.transform(given[row : row + 1]), convert(whole)[row : row + 1])


def test_polars_enums_and_arrow_views_keep_their_types():
    whole, holed = with_gaps({"text": COLUMNS["text"]})
    enum, view = pl.Enum(whole["text"][:3].tolist()), pa.string_view()
    for convert in (
        lambda frame: pl.from_pandas(frame).cast({"text": enum}),
        lambda frame: pa.table({"group": GROUP, "text": pa.array(frame["text"].array).cast(view)}),
    ):
        assert_same(imputer().fit_transform(convert(holed)), convert(whole))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_new_column_of_only_gaps_may_have_any_type(make, gap):
    whole, _ = with_gaps({name: COLUMNS[name] for name in ("text", "Int8", "flags", "date")})
    fitted, row = imputer(max_features=None).fit(whole), whole[1:2].to_dict("list")
    for name in whole:
        assert pa.table(fitted.transform(make(row | {name: [gap]}))).to_pydict() == row


def test_records_come_back_as_records_and_a_whole_number_does_not_round_the_others():
    fitted = imputer().fit(pd.DataFrame({"group": GROUP, "share": by_group([1, 0.5, 0], object)}))
    rows = [{"group": 0, "share": 1, "id": 7}, {"group": 1, "share": None}]
    assert fitted.transform(rows) == [rows[0], {"group": 1, "share": 0.5}]
    assert fitted.transform(rows[1]) == {"group": 1, "share": 0.5}
    assert rows[1]["share"] is None


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.float32),
        lambda X: X.astype(object),
        lambda X: X.astype(str),
        lambda X: np.ma.array(np.nan_to_num(X).astype(int), mask=np.isnan(X)),
        sparse.csc_matrix,
        sparse.csr_array,
    ],
)
def test_arrays_keep_their_class_and_dtype(convert):
    whole = np.column_stack([GROUP, 4.0 * GROUP])
    holed = whole.copy()
    holed[:6, 1] = np.nan
    filled = imputer().fit_transform(given := convert(holed))
    assert (type(filled), filled.dtype) == (type(given), given.dtype)
    assert not np.ma.is_masked(filled)
    values = filled.toarray() if sparse.issparse(filled) else filled.astype(float)
    np.testing.assert_array_equal(values, whole)


def test_values_that_are_present_never_change():
    train = pd.DataFrame({"n": by_group([1, 2, 3], "Int64"), "size": COLUMNS["ordered"]})
    train["text"], train["x"] = COLUMNS["text"], np.append(GROUP[1:], np.inf)
    new = pd.DataFrame({"n": pd.array([2**62 + 1, None], "Int64"), "size": ["xl", None]})
    new["text"], new["x"] = ["never seen", None], [-np.inf, np.nan]
    filled = imputer().fit(train).transform(new)
    assert_same(filled[:1], new[:1])
    assert filled.notna().all(axis=None)
    assert np.isfinite(filled["x"][1])


def test_numbers_are_far_better_than_the_mean_in_new_rows_and_complete_columns():
    whole, holed = correlated()
    gaps = np.isnan(holed[300:])
    for train in (holed, whole):
        filled = imputer().fit(train[:300]).transform(holed[300:])
        assert (filled - whole[300:])[gaps].std() < 0.45
        np.testing.assert_array_equal(filled[~gaps], whole[300:][~gaps])
    filled = imputer(skip_complete=True).fit(whole[:301]).transform(np.full((1, 4), np.nan))
    np.testing.assert_array_equal(filled[0], np.median(whole[:301], axis=0))


def test_a_row_is_filled_alike_alone_and_on_any_threads():
    _, holed = correlated(60)
    fitted = imputer().fit(holed)
    together = imputer().set_params(n_jobs=2).fit_transform(holed)
    np.testing.assert_allclose(np.vstack([fitted.transform([row]) for row in holed]), together)


def test_an_empty_row_is_filled_and_an_empty_column_is_left_with_a_warning():
    whole, holed = correlated()
    holed[0], holed[:, 2] = np.nan, np.nan
    with pytest.warns(UserWarning, match="no values, so their gaps stay: 2"):
        fitted = imputer().fit(holed)
    filled = fitted.transform(holed)
    assert np.isnan(filled).mean(axis=0).tolist() == [0, 0, 1, 0]
    assert np.abs(filled[0, [0, 1, 3]]).max() < 1
    np.testing.assert_array_equal(fitted.transform(whole), whole)


def test_a_lone_column_gets_its_median():
    assert imputer().fit_transform([[1], [np.nan], [2], [9]])[1] == 2


@pytest.mark.parametrize("form", [None, "%d/%m/%Y", "%d-%b-%Y"])
def test_a_date_lends_its_weekday(form):
    days = pd.date_range("2024-01-01", periods=200)
    table = pd.DataFrame(
        {"day": days.strftime(form) if form else days, "visits": 10.0 * (days.day_of_week >= 5)}
    )
    holed = table.assign(visits=table["visits"].mask(np.arange(200) % 9 == 0))
    assert (imputer().fit_transform(holed)["visits"] - table["visits"]).abs().max() < 3


def test_listed_columns_get_one_of_their_values():
    _, holed = correlated()
    holed[:, 0] = 10 * np.sign(holed[:, 0])
    assert set(imputer(categorical_features=[0]).fit_transform(holed)[:, 0]) == {-10, 10}


def test_only_one_name_of_an_identifier_is_kept():
    table = pd.DataFrame({"who": [None, *(f"user{i}@x.org" for i in range(89))], "group": GROUP})
    fitted = imputer().fit(table)
    assert fitted.transform(table).notna().all(axis=None)
    assert pickle.dumps(fitted).count(b"@x.org") == 1


def test_in_a_pipeline_with_set_output():
    whole, holed = correlated()
    table = pd.DataFrame(holed, columns=list("abcd"))
    pipeline = make_pipeline(imputer(), Ridge()).set_output(transform="polars")
    assert pipeline.fit(table, whole.sum(axis=1)).score(table, whole.sum(axis=1)) > 0.95
    assert pipeline[0].transform(table).columns == list("abcd")


def test_pickle_clone_save_and_load():
    _, holed = with_gaps(COLUMNS)
    fitted, file = imputer().set_output(transform="pandas").fit(holed), io.BytesIO()
    skstump.save(fitted, file)
    file.seek(0)
    for again in pickle.loads(pickle.dumps(fitted)), skstump.load(file), clone(fitted).fit(holed):
        assert_same(again.transform(holed), fitted.transform(holed))
        assert again.get_feature_names_out().tolist() == list(holed)


def test_a_forest_of_other_columns_is_refused():
    fitted = imputer().fit(with_gaps({"text": COLUMNS["text"]})[1]).fitted_
    swapped = replace(fitted.fillers[0], forest=fitted.fillers[2].forest)
    with pytest.raises(ValueError, match="invalid schema"):
        replace(fitted, fillers=(swapped, *fitted.fillers[1:]))


def test_a_rare_spelling_in_fit_is_not_warned_of_as_new():
    table = pd.DataFrame({"town": ["ely", None, *["Ely"] * 88], "group": GROUP})
    assert imputer().fit_transform(table)["town"][:2].tolist() == ["ely", "Ely"]
