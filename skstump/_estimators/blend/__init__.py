"""The most accurate estimators: boosted stumps, boosted trees and oblique forests, blended.

`_base.py` names the stages of a fit.

- The members are fitted by `_stumps.py`, `_boosted_trees.py` and `_forests.py`. Each gives a
  `Candidate` (`_candidate.py`): a model, and its scores for rows that it was not fitted on.
- Their trees also split on sums of columns (`_combinations.py`), which `_pool.py` proposes and
  `_rows.py` lays out for the grower.
- `_weights.py` weighs the candidates by the loss in `_loss.py`. The result is `_model.py`, from
  which `_levels.py` removes the text that it does not need.
"""

from skstump._estimators.blend.classifier import BlendedForestClassifier
from skstump._estimators.blend.regressor import BlendedForestRegressor

__all__ = ["BlendedForestClassifier", "BlendedForestRegressor"]
