"""Exact, fast random forests and boosted decision stumps for scikit-learn."""
