"""Search by meaning and by keywords together. A language needs the extra ``search``."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gensim_jose.search.index import SearchIndex

__all__ = ["SearchIndex"]


def __getattr__(name: str) -> Any:
    """It needs gensim, which a search from the shell does not."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("gensim_jose.search.index"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
