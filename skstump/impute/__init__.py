"""Fill missing values, for models that cannot take them. skstump's own need no imputer."""

from skstump.impute._imputer import ForestImputer

__all__ = ["ForestImputer"]
