"""Find the fitted estimator inside the scikit-learn wrappers that do not change its answers."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from skstump._estimators.base import Estimator


def unwrap(model: Any) -> Any:
    """Return the estimator inside any searches and `FrozenEstimator`s, as it is fitted now.

    A later refit does not change the result. Anything that is not one of our estimators is returned
    as it is, for the caller to accept or refuse.
    """
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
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
        return unwrap(model.best_estimator_)
    return model
