"""The constants that change what a fit learns: one record for each family, and one for the core.

Each states its value, and the value that switches it off. A size that cannot be switched off is
halved or doubled instead. `python -m benchmarks.rules` tries each in turn, and a rule stays only if
that does harm. A record is read when a fit needs it, so a test or a benchmark can patch it.
"""

from skstump._rules.blend import BlendRules
from skstump._rules.booster import BoosterRules
from skstump._rules.core import CoreRules
from skstump._rules.forest import ForestRules
from skstump._rules.survival import SurvivalRules

CORE, FOREST, BOOSTER, BLEND = CoreRules(), ForestRules(), BoosterRules(), BlendRules()
SURVIVAL = SurvivalRules()
