"""Kernels that predict with step functions and pair tables."""
