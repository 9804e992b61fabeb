"""The blend for classification."""

from typing import Any

from skstump._estimators.blend.base import BlendedForest
from skstump._estimators.heads import DecisionMixin, SetMixin
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import TrainingSet
from skstump._learners.blend import Blended, BlendSettings
from skstump._model import Link, Model
from skstump.losses import LogLoss, Loss

_WIDEST_GAP = 35.0  # just short of where a probability would round to 1


class BlendedForestClassifier(DecisionMixin, SetMixin, BlendedForest):
    """The most accurate classifier here, with calibrated probabilities and nothing to tune.

    It fits boosted stumps, boosted trees and a forest whose trees also split on sums of columns.
    It weighs them by how well they predict rows that they left out, so no rows are held back.

    Parameters
    ----------
    n_estimators : int, default=120
        The most trees in each fold of the boosted trees. The other members, the time and the size
        grow in proportion. More may help a little where the classes hardly overlap.
    class_weight : dict or "balanced", optional
        Multiplies the loss of each class's rows. The probabilities are then those of a population
        with the classes in these proportions.
    categorical_features : "from_dtype", or names, indices or a mask, default="from_dtype"
        Columns to split as unordered categories, besides strings and categorical types.
    derive_features : bool, default=True
        Whether a date also gives its weekday, day and time, and free text a score of its words.
    time_feature : str, int or None, default="auto"
        The column of dates or numbers that tells the time; "auto" is the date that runs latest. A
        few small fits on the past then give `forward_score_`, and calibrate for later rows.
    offset : str or int, optional
        A column of X that is added to the raw score, such as an earlier model's. It is no feature,
        and needs two classes.
    monotonic_cst : array-like or dict, optional
        For two classes. For each column, +1 if the probability of the second may only rise with it,
        -1 if it may only fall, else 0.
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
    classes_ : ndarray of shape (n_classes,)
    members_ : dict of str to float
        The weight of each member that was kept.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each training row's probabilities from the trees that left it out; NaN if its weight is 0.
    oob_score_ : float
        Their accuracy.
    forward_score_ : float
        With a `time_feature`, the score to expect on later rows.
    feature_importances_ : ndarray of shape (n_features,)
        Shares of the decrease in their log loss.
    intercept_ : float or ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skstump import BlendedForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BlendedForestClassifier().fit(X, y)
    >>> model.oob_score_ > 0.9
    True
    >>> model.predict_set(X[:1], coverage=0.95)
    array([[ True, False, False]])
    """

    def __init__(
        self,
        n_estimators: int = 120,
        *,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        derive_features: bool = True,
        offset: str | int | None = None,
        time_feature: str | int | None = "auto",
        monotonic_cst: Any = None,
        cv: Any = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.derive_features = derive_features
        self.offset = offset
        self.time_feature = time_feature
        self.monotonic_cst = monotonic_cst
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _make_loss(self) -> Loss:
        return LogLoss()

    def _make_link(self, training: TrainingSet, loss: Loss | None) -> Link:
        return Link(loss, training.classes, widest_gap=_WIDEST_GAP)

    def _calibrate(
        self, training: TrainingSet, model: Model, settings: BlendSettings, blended: Blended
    ) -> OutOfBag:
        return OutOfBag.of(training, model.link.probabilities(blended.held_out))
