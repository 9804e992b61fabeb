"""Find the fitted estimator, or its model, inside the wrappers that do not change its scores."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from skstump._estimators.base import Estimator
from skstump._model import Model
from skstump.steps import StepModel
from skstump.trees import Forest


def unwrap(model: Any, *, for_labels: bool = False) -> Any:
    """Return the estimator inside any searches, thresholds and `FrozenEstimator`s, as it is now.

    A later refit does not change the result. Anything that is not one of our estimators is returned
    as it is, for the caller to accept or refuse. A threshold keeps the scores but moves the labels,
    so it is refused if the estimator is wanted `for_labels`.
    """
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator, for_labels=for_labels)
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        if for_labels:
            raise ValueError(
                f"The labels would ignore the threshold of this {type(model).__name__}. Pass the "
                "estimator inside it, and apply the threshold to the probabilities."
            )
        if isinstance(model, TunedThresholdClassifierCV):  # a fixed one needs no fit of its own
            check_is_fitted(model)
        return unwrap(getattr(model, "estimator_", model.estimator))
    if isinstance(model, Estimator):
        fitted = model._snapshot()
        check_is_fitted(fitted)
        return fitted
    if hasattr(model, "refit") and hasattr(model, "estimator"):  # searches share no public class
        check_is_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise ValueError(
                f"This {type(model).__name__} holds no fitted estimator. Fit it with refit=True."
            )
        return unwrap(model.best_estimator_, for_labels=for_labels)
    return model


def find_model(unwrapped: Any) -> Model | None:
    """Return the model of an estimator or of a bare `Forest`; of anything else, None."""
    if isinstance(unwrapped, Forest):
        return Model.of_forest(unwrapped)
    return unwrapped.fitted_ if isinstance(unwrapped, Estimator) else None


def find_steps(unwrapped: Any, purpose: str) -> tuple[Model, StepModel]:
    """Return a booster's model and its step functions, or say that `purpose` needs a booster."""
    model = find_model(unwrapped)
    if model is None or model.steps is None:
        raise TypeError(
            f"{purpose} takes a fitted StumpBoostClassifier or StumpBoostRegressor, "
            f"or a StumpBoostSurvival; got {type(unwrapped).__name__}."
        )
    return model, model.steps
