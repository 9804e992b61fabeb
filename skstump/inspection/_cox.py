"""Confidence limits for Cox's model, which is Poisson's with a baseline that follows the scores."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from skstump._input.follow_up import FollowUp
from skstump._learners.survival import RiskSets
from skstump.inspection._glm import Inverse, LinearModel


@dataclass(frozen=True)
class CoxModel(LinearModel):
    """`y` is the event, and the scores are risks. The baseline takes the intercept's place."""

    time: np.ndarray

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets(FollowUp(self.y, self.time, False), self.weights)

    @cached_property
    def means(self) -> np.ndarray:
        return np.exp(self.scores + self.sets.log_exposures(self.scores))

    def _take(self, rows: np.ndarray) -> Self:
        return replace(super()._take(rows), time=self.time[rows])

    def _total_loss(self, change: np.ndarray | float) -> float:
        return self.sets.partial_loss(self.scores + change)

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weights * (self.means - self.y), self.weights * self.means

    def _information(self, hessians: np.ndarray) -> np.ndarray:
        n_columns = self.design.shape[1]
        information = np.eye(n_columns)  # the intercept has no slope, so it stays where it is
        for j, flags in enumerate(np.eye(n_columns)[1:], 1):
            information[1:, j] = (self.design.T @ self._deviations(self.design @ flags)[1])[1:]
        return information

    def _dispersion(self, n_free: int) -> float:
        return 1.0

    def _freedom(self, n_free: int) -> float:
        return np.inf

    def _sandwich(self, inverse: Inverse) -> np.ndarray:
        """Lin and Wei's, for one coefficient at a time so that memory grows with the rows alone."""
        assert self.groups is not None
        influences = (np.subtract(*self._deviations(self.design @ each)) for each in inverse.matrix)
        return np.array([(np.bincount(self.groups, each) ** 2).sum() for each in influences])

    def _at_best(self, changes: np.ndarray, is_fitted: np.ndarray) -> LinearModel:
        scores = self.scores + self.design @ changes
        exposures = replace(self, weights=self.weights * is_fitted).sets.log_exposures(scores)
        plain = {field.name: getattr(self, field.name) for field in fields(LinearModel)}
        return LinearModel(**plain | {"scores": scores + exposures})

    def _deviations(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sum a row's value less the mean of those at risk: over its event, and those expected."""
        sets, ratios = self.sets, self.weights * np.exp(self.scores)
        totals = sets.at_risk(ratios)
        centres = sets.at_risk(ratios * values) / totals
        observed = self.weights * self.y * (values - centres[sets.periods - 1])
        expected = self.weights * self.means * values
        return observed, expected - ratios * sets.by_row(centres * sets.events / totals)
