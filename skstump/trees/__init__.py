"""Decision trees and forests as validated arrays, apart from how they were grown."""

from skstump.trees.forest import Forest
from skstump.trees.tree import Tree

__all__ = ["Forest", "Tree"]
