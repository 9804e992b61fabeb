"""Holding rows out."""
