"""What the survival estimators remember, besides what their families do."""

from dataclasses import dataclass, replace

from skstump._estimators.booster.history import BoosterHistory
from skstump._estimators.forest.history import ForestHistory
from skstump._model import Link, Model
from skstump._model.survival import Baseline, LeafHazards
from skstump._record import require
from skstump.losses import Poisson


@dataclass(frozen=True, eq=False)
class SurvivalForestHistory(ForestHistory):
    # The defaults only let these follow the parent's. A file must have both.
    baseline: Baseline = None  # type: ignore[assignment]
    hazards: LeafHazards = None  # type: ignore[assignment]

    def check(self, model: Model) -> None:
        super().check(model)
        n_leaves = model.forest and len(model.forest.packed.leaf_weights)
        require(len(self.hazards.table) == n_leaves and not model.shape, "number of leaves")


@dataclass(frozen=True, eq=False)
class CoxHistory(BoosterHistory):
    baseline: Baseline = None  # type: ignore[assignment]

    def check(self, model: Model) -> None:
        require(model.link.loss is None and model.link.bounds is None, "link")
        super().check(replace(model, link=Link(Poisson())))
