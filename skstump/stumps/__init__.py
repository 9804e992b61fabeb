"""Decision stumps: the best one for given weights, and the table of those in a booster."""

from skstump.stumps.single import Cut, Stump, compute_threshold, train_stump
from skstump.stumps.table import StumpRecord, StumpTable

__all__ = ["Cut", "Stump", "StumpRecord", "StumpTable", "compute_threshold", "train_stump"]
