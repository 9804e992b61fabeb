"""The blend for regression."""

from dataclasses import replace
from typing import Any

import numpy as np

from skstump._estimators.base import view
from skstump._estimators.blend.base import BlendedForest
from skstump._estimators.heads import QuantileMixin
from skstump._estimators.losses import choose_loss
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import TrainingSet
from skstump._learners.blend import Blended, BlendSettings, calibrate_blend
from skstump._model import Link, Model
from skstump._model.intervals import check_levels
from skstump.losses import Gamma, LogLoss, Loss, Poisson, Quantile, SquaredError, Tweedie


class BlendedForestRegressor(QuantileMixin, BlendedForest):
    """The most accurate regressor here, with nothing to tune.

    It fits boosted stumps, boosted trees, a linear model and two forests whose trees also split on
    sums of columns. It weighs them by how well they predict rows that they left out, so no rows are
    held back. Without an exposure or offset, predictions stay within the range of the targets.

    Parameters
    ----------
    n_estimators : int, default=120
        The most trees in each fold of the boosted trees. The other members, the time and the size
        grow in proportion. More may help a little where the target has little noise.
    loss : str or skstump.losses.Loss, default="squared_error"
        "squared_error" for the mean, or "absolute_error" for the median. "poisson" is for counts,
        "gamma" for positive amounts and "tweedie" for amounts that are often zero; their raw score
        is the logarithm of the mean. "log_loss" is for shares between 0 and 1.
    power : float, default=1.5
        The power of `loss="tweedie"`, between 1 and 2.
    quantiles : float or array-like of float, optional
        What `predict` gives in place of the mean, for searches and `cross_val_predict`.
    categorical_features : "from_dtype", or names, indices or a mask, default="from_dtype"
        Columns to split as unordered categories, besides strings and categorical types.
    derive_features : bool, default=True
        Whether a date also gives its weekday, day and time, and free text a score of its words.
    time_feature : str, int or None, default="auto"
        The column of dates or numbers that tells the time; "auto" is the date that runs latest. A
        few small fits on the past then give `forward_score_`, and calibrate for later rows.
    exposure : str or int, optional
        A column of X that multiplies the mean, such as the years that a policy ran. It must be
        positive, is no feature, and needs a loss with a log link.
    offset : str or int, optional
        A column of X that is added to the raw score, such as an earlier model's. It is no feature.
    monotonic_cst : array-like or dict, optional
        For each column, +1 if the prediction may only rise with it, -1 if it may only fall, else 0.
    cv : int, splitter, iterable of splits or "auto", default="auto"
        The folds that decide the rounds and the members' weights. "auto" is five, or three from
        10,000 rows. Every row trains the model, whatever the splits.
    n_jobs : int or None, default=-1
        The number of threads; -1 is all cores. It never changes the result.
    random_state : int, str, RandomState or None, default=0
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    members_ : dict of str to float
        The weight of each member that was kept.
    oob_prediction_ : ndarray of shape (n_samples,)
        Each training row's prediction by the trees that left it out; NaN if its weight is 0.
    oob_score_ : float
        Its R².
    forward_score_ : float
        With a `time_feature`, the score to expect on later rows.
    feature_importances_ : ndarray of shape (n_features,)
        Shares of the decrease in the held-out loss.
    intercept_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skstump import BlendedForestRegressor
    >>> X, y = make_friedman1(1000, noise=1, random_state=0)
    >>> model = BlendedForestRegressor().fit(X, y)
    >>> round(model.oob_score_, 1)
    0.9
    >>> model.predict_interval(X[:3], coverage=0.9).shape
    (3, 2)
    """

    target_range_ = view("fitted_.link.bounds")

    def __init__(
        self,
        n_estimators: int = 120,
        *,
        loss: str | Loss = "squared_error",
        power: float = 1.5,
        quantiles: Any = None,
        categorical_features: Any = "from_dtype",
        derive_features: bool = True,
        exposure: str | int | None = None,
        offset: str | int | None = None,
        time_feature: str | int | None = "auto",
        monotonic_cst: Any = None,
        cv: Any = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.loss = loss
        self.power = power
        self.quantiles = quantiles
        self.categorical_features = categorical_features
        self.derive_features = derive_features
        self.exposure = exposure
        self.offset = offset
        self.time_feature = time_feature
        self.monotonic_cst = monotonic_cst
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _read_settings(self) -> BlendSettings:
        if self.quantiles is not None:
            check_levels(self.quantiles)
        return super()._read_settings()

    def _make_loss(self) -> Loss:
        named = {
            "squared_error": SquaredError(),
            "absolute_error": Quantile(0.5),
            "poisson": Poisson(),
            "gamma": Gamma(),
            "tweedie": Tweedie(self.power),
            "log_loss": LogLoss(),
        }
        return choose_loss(self.loss, named)

    def _make_link(self, training: TrainingSet, loss: Loss | None) -> Link:
        bounds = [-np.inf, np.inf] if training.starts else [training.y.min(), training.y.max()]
        return Link(None if type(loss) is SquaredError else loss, bounds=np.array(bounds))

    def _calibrate(
        self, training: TrainingSet, model: Model, settings: BlendSettings, blended: Blended
    ) -> OutOfBag:
        """Intervals are calibrated without the starts, so that they hold for any size of those."""
        prediction = model.link.predict(blended.held_out)
        y, plain = (model.rebase(values, training.X, -1) for values in (training.y, prediction))
        forest, intervals = calibrate_blend(replace(training, y=y), settings, blended, plain)
        return OutOfBag.of(training, prediction, intervals=intervals, spread=forest)
