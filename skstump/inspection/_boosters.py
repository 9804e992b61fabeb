"""A fitted booster's step functions, with the name and kind of the feature behind each."""

import datetime as dt
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skstump._input.cells import first_microsecond, write_date
from skstump.steps import StepFunction, StepModel


class Term(NamedTuple):
    #: The column of the step model's input.
    column: int
    name: str
    #: As in the schema: "number", "date", "duration", "category" or "ordered".
    kind: str
    function: StepFunction


def list_terms(model: Any, purpose: str) -> list[Term]:
    """Return a term for each feature that `model` uses, or say that `purpose` needs a booster."""
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    steps = getattr(model, "model_", None)
    if not isinstance(steps, StepModel):
        raise TypeError(
            f"{purpose} takes a fitted StumpBoostClassifier or StumpBoostRegressor; "
            f"got {type(model).__name__}."
        )
    schema, terms = model.schema_, []
    for column, function in zip(steps.features.tolist(), steps.functions, strict=True):
        if schema is None:
            name, kind = model.feature_extractor_.describe(model.used_features_[column]), "number"
        else:
            name = schema.names[column] if schema.names else f"x{column}"
            kind = schema.columns[column].kind
        terms.append(Term(column, name, kind, function))
    return terms


def find_class(model: Any, label: Any, parameter: str) -> int:
    """Return the position of `label` in the model's classes."""
    classes = model.classes_.tolist()
    if label not in classes:
        raise ValueError(f"{parameter} must be one of the classes {classes}; got {label!r}.")
    return classes.index(label)


def write_value(value: float, kind: str) -> str:
    """Write a threshold or a special value, unrounded, so that a reader places rows as we do."""
    if kind == "date":
        return write_date(first_microsecond(value))
    if kind == "duration":
        length = first_microsecond(value)
        return "-" * (length < 0) + str(dt.timedelta(microseconds=abs(length)))
    return repr(value).removesuffix(".0")
