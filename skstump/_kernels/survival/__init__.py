"""Kernels of the survival estimators."""
