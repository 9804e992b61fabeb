"""Fitted models in the formats of other programs."""

from skstump.export.dlib import from_dlib, to_dlib
from skstump.export.onnx import to_onnx
from skstump.export.shap import to_shap
from skstump.export.sql import to_sql

__all__ = ["from_dlib", "to_dlib", "to_onnx", "to_shap", "to_sql"]
