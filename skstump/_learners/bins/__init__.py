"""Stumps that keep to `max_bins`, `cuts` or `special_values`. Start reading at `fit`."""

from skstump._learners.bins.fit import fit_in_bins
from skstump._learners.bins.merging import merge_intervals, merge_levels
from skstump._learners.bins.settings import BinSettings, read_bins

__all__ = ["BinSettings", "fit_in_bins", "merge_intervals", "merge_levels", "read_bins"]
