"""Kernels of boosted stumps: buckets, derivatives, the scan, rounds, and prediction."""
