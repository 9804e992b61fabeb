"""A model's columns and step functions, by the names that a reader knows."""

from typing import NamedTuple

from skstump._input import Schema
from skstump._model.model import Model
from skstump.steps import StepFunction, StepModel


class NamedFunction(NamedTuple):
    #: The column of the step model's input.
    column: int
    name: str
    #: As in the schema: such as "number", "date" or "category".
    kind: str
    function: StepFunction


def column_names(schema: Schema) -> tuple[str, ...]:
    return schema.feature_names[: len(schema.columns)]


def name_functions(model: Model, steps: StepModel) -> list[NamedFunction]:
    """Name the functions of `steps`, which reads the same columns as the model's own."""
    functions = steps.functions_by_column().items()
    if (schema := model.schema) is None:
        assert model.features is not None
        describe = model.extractor.describe
        return [NamedFunction(j, describe(model.features[j]), "number", f) for j, f in functions]
    names = schema.feature_names
    return [NamedFunction(j, names[j], schema.features[j].kind, f) for j, f in functions]


def name_sources(model: Model, terms: list[NamedFunction]) -> list[tuple[str, list[NamedFunction]]]:
    """Gather terms under the name of the column that each is or comes from, in the order of X."""
    if (schema := model.schema) is None:
        return [(term.name, [term]) for term in terms]
    by_source: dict[int, list[NamedFunction]] = {}
    for term in terms:
        by_source.setdefault(schema.sources[term.column], []).append(term)
    return [(schema.feature_names[j], by_source[j]) for j in sorted(by_source)]
