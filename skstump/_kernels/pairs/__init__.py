"""Kernels of the pair rounds: ranking pairs, finding crosses, and adding them up."""
