"""What a blend remembers of its training."""

from dataclasses import dataclass

import numpy as np

from skstump._estimators.out_of_bag import OutOfBag
from skstump._model import Model
from skstump._record import CheckedRecord, is_array, require
from skstump.trees import Forest


@dataclass(frozen=True, eq=False)
class BlendHistory(CheckedRecord):
    #: The weight of each member, in the order of the model's terms.
    members: dict[str, float]
    feature_importances: np.ndarray
    out_of_bag: OutOfBag

    def check(self, model: Model) -> None:
        """Raise unless this can be that model's history."""
        link, results = model.link, self.out_of_bag
        require(model.schema and len(self.members) == len(model.terms), "list of members")
        require(is_array(self.feature_importances, "f", (model.n_columns,)), "importance")
        require(link.has_log_odds if link.n_classes else not model.shape, "output")
        require(bool(link.n_classes) == (link.bounds is None) == (results.spread is None), "range")
        forests = [term.function for term in model.terms if isinstance(term.function, Forest)]
        require(all(forest.fitted_schema for forest in forests), "schema")
        require(results.calibration and getattr(results.calibration, "n_stages", 1) == 1, "stage")
        results.check(model)
