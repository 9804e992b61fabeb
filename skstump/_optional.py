"""Import of packages that only some features need."""

from importlib import import_module
from types import ModuleType


def import_optional(module: str, purpose: str) -> ModuleType:
    """Import `module`, or say that `purpose` needs it and what to install."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}. Install it with: pip install {package}"
        ) from error
