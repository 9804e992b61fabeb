"""A fitted booster's step functions, with the name and kind of the feature behind each."""

from typing import Any, NamedTuple

import numpy as np

from skstump.inspection._text import column_names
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
    steps = getattr(model, "model_", None)
    if not isinstance(steps, StepModel):
        raise TypeError(
            f"{purpose} takes a fitted StumpBoostClassifier or StumpBoostRegressor; "
            f"got {type(model).__name__}."
        )
    functions = steps.functions_by_column().items()
    if (schema := model.schema_) is None:
        describe, features = model.feature_extractor_.describe, model.used_features_
        return [Term(j, describe(features[j]), "number", function) for j, function in functions]
    names = column_names(schema)
    return [Term(j, names[j], schema.columns[j].kind, function) for j, function in functions]


def group_steps(term: Term) -> list[list[int]]:
    """Return the positions of steps that score alike: neighbours only, if they have an order."""
    scores = term.function.scores.reshape(len(term.function.scores), -1)
    runs = np.append(0, (scores[1:] != scores[:-1]).any(axis=1).cumsum())
    groups: dict[Any, list[int]] = {}
    for i, key in enumerate(map(tuple, scores) if term.kind == "category" else runs):
        groups.setdefault(key, []).append(i)
    return list(groups.values())


def find_class(model: Any, label: Any, parameter: str) -> int:
    """Return the position of `label` in the model's classes."""
    classes = model.classes_.tolist()
    if label not in classes:
        raise ValueError(f"{parameter} must be one of the classes {classes}; got {label!r}.")
    return classes.index(label)
