"""The one place where what an older file holds is given today's form.

A file is read from the inside out. Each step gets the fields of one stored object, whose parts have
already been migrated and built, and returns the fields that the next version has.
"""

from skstump._persistence.migrations import version_1, version_2
from skstump._persistence.migrations.version_2 import RETIRED
from skstump._persistence.state import Fields

__all__ = ["RETIRED", "migrate"]


def migrate(version: int, kind: str, fields: Fields) -> Fields:
    """Return the fields of a stored object of this kind, as the newest version has them."""
    for steps in [version_1.STEPS, version_2.STEPS][version - 1 :]:
        fields = steps[kind](fields) if kind in steps else fields
    return fields
