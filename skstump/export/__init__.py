"""Fitted models in the formats of other programs."""

from skstump.export.sql import to_sql

__all__ = ["to_sql"]
