"""Exact Shapley values of a forest: `plan` lists its splits once, and `sweep` explains rows."""
