"""Fallbacks for features that are missing from Python 3.9, the oldest supported version."""

import functools
import sys
from typing import TYPE_CHECKING

__all__ = ["strict_zip"]

if TYPE_CHECKING or sys.version_info < (3, 10):
    strict_zip = zip
else:
    strict_zip = functools.partial(zip, strict=True)
