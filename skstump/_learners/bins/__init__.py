"""Fitting with `max_bins`, `cuts` or `special_values`. Start reading at `stage.fit_in_bins`."""

from skstump._learners.bins.request import BinRequest, read_bins
from skstump._learners.bins.stage import fit_in_bins

__all__ = ["BinRequest", "fit_in_bins", "read_bins"]
