"""A model's columns and step functions, by the names that a reader knows."""

from typing import NamedTuple

from skstump._input import Schema
from skstump._model.model import Model
from skstump.steps import StepFunction, StepModel


class NamedFunction(NamedTuple):
    #: The column of the step model's input.
    column: int
    name: str
    #: As in the schema: "number", "date", "duration", "category" or "ordered".
    kind: str
    function: StepFunction


def column_names(schema: Schema) -> tuple[str, ...]:
    """Return the names seen in fit, or else x0, x1 and so on, as scikit-learn does."""
    return schema.names or tuple(f"x{j}" for j in range(len(schema.columns)))


def name_functions(model: Model, steps: StepModel) -> list[NamedFunction]:
    """Name the functions of `steps`, which reads the same columns as the model's own."""
    functions = steps.functions_by_column().items()
    if (schema := model.schema) is None:
        assert model.features is not None
        describe = model.extractor.describe
        return [NamedFunction(j, describe(model.features[j]), "number", f) for j, f in functions]
    names = column_names(schema)
    return [NamedFunction(j, names[j], schema.columns[j].kind, f) for j, f in functions]
