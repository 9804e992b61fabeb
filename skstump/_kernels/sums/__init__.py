"""Weighted sums of columns, for the trees that split at a slant."""
