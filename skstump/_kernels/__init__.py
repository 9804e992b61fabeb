"""Numba kernels. Nothing here imports scikit-learn or joblib, or checks its input."""
