"""From raw scores to predictions, probabilities and labels. `export/onnx.py` mirrors this."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from skstump._kernels.steps.softmax import logistic, softmax
from skstump._parallel import run_threads, threads_for
from skstump._record import CheckedRecord, is_array, require
from skstump.losses import Loss

#: Log-odds beyond which a probability rounds to 0 or 1.
CERTAINTY = 36.0
_NANOSECONDS_A_SCORE = 2.5


@dataclass(frozen=True, eq=False)
class Link(CheckedRecord):
    """What a raw score means. Two classes have one score, which is about the second."""

    #: The loss whose link the scores are under. Without one they are means, or shares of votes.
    loss: Loss | None = None
    #: None for a regressor.
    classes: np.ndarray | None = None
    #: The lowest and the highest prediction of a regressor.
    bounds: np.ndarray | None = None
    #: No class's score counts as further below the best, so no probability rounds to 0 or 1.
    widest_gap: float | None = None

    def __post_init__(self) -> None:
        classes, gap = self.classes, self.widest_gap
        require(classes is None or (classes.ndim == 1 and len(classes)), "list of classes")
        require(self.bounds is None or is_array(self.bounds, "f", (2,)), "range")
        require(gap is None or 0 < gap < math.inf, "gap between classes")

    @cached_property
    def has_log_odds(self) -> bool:
        """Whether a classifier's scores are log-odds as they stand."""
        return self.loss is not None and self.loss.link in ("logit", "identity")

    def predict(self, scores: np.ndarray) -> np.ndarray:
        """Return a regressor's predictions."""
        if self.loss is not None:
            scores = self.loss.inverse_link(scores)
        if (bounds := self.bounds) is not None:  # quicker than `clip` for one row
            scores = np.minimum(np.maximum(scores, bounds[0]), bounds[1])
        return scores

    def shift(self, values: np.ndarray, scores: Any) -> np.ndarray:
        """Move each row's values as adding `scores` moves a prediction. Shares stay as they are."""
        link = "identity" if self.loss is None else self.loss.link
        if link == "log":
            return (values.T * np.exp(scores)).T
        return (values.T + scores).T if link == "identity" else values

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Return a classifier's scores as log-odds, whatever the link of its loss."""
        loss: Any = self.loss
        if self.has_log_odds or self.n_classes == 1 or (loss.softmax and scores.ndim > 1):
            return scores
        shares = np.asarray(loss.inverse_link(scores.ravel()), np.float64)
        if shares.shape != (scores.size,) or np.isnan(shares).any():
            name = type(loss).__name__
            raise ValueError(f"{name}.inverse_link must return one probability a row.")
        return special.logit(shares.clip(0, 1)).clip(-CERTAINTY, CERTAINTY).reshape(scores.shape)

    def probabilities(self, scores: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        """Return one column for each class. The scores may be overwritten."""
        assert self.classes is not None
        n_classes, gap = len(self.classes), self.widest_gap
        if self.loss is None:
            if n_classes > 2:
                return scores
            both = np.empty((len(scores), 2))
            both[:, 0], both[:, 1] = 1.0 - scores, scores
            return both[:, :n_classes]
        if n_classes == 1:
            return np.ones((len(scores), 1))
        scores = self.decide(scores)
        if n_classes == 2:
            both = np.empty((len(scores), 2))
            logistic(scores if gap is None else scores.clip(-gap, gap), both.ravel())
            return both
        if not self.loss.softmax:  # each class was fitted against the rest
            scores = special.log_expit(scores)
        if gap is not None:
            scores = np.maximum(scores, scores.max(axis=1, keepdims=True) - gap)
        if (n_threads := threads_for(scores.size * _NANOSECONDS_A_SCORE, n_jobs)) == 1:
            softmax(scores)
        else:
            run_threads(softmax, np.array_split(scores, n_threads), n_threads)
        return scores

    def choose(self, scores: np.ndarray) -> np.ndarray:
        """Return the position of each row's likeliest class; of several, the first."""
        scores, even = (scores, 0.5) if self.loss is None else (self.decide(scores), 0.0)
        return scores > even if scores.ndim == 1 else scores.argmax(axis=1)

    def find_class(self, label: Any, parameter: str) -> int:
        """Return the position of the class that a user names in `parameter`."""
        classes = [] if self.classes is None else self.classes.tolist()
        if label not in classes:
            raise ValueError(f"{parameter} must be one of the classes {classes}; got {label!r}.")
        return classes.index(label)

    @property
    def n_classes(self) -> int:
        """0 for a regressor."""
        return 0 if self.classes is None else len(self.classes)
