"""The only code that touches LLVM or the internals of Numba."""
