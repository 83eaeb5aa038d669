"""Hybrid search, which combines the similarity of vectors with BM25 on keywords.

``SearchIndex`` (in ``index``) is the entry point, and ``searcher`` outlines the steps of a query.
Stemming and stop words for a language need the extra ``search``.

The modules of this package share these terms:

- An *entry* is a document in an index, identified by its position there.
- An index's *own* documents are those that are not in the model (see ``entries``).
- A *view* is an index that reads its word counts from a collection's database (see ``views``).
- A *form* is a spelling that a tokenizer would lose, such as "C++" or "Wi-Fi". The index stores it
  like a word, with the prefix ``FORM_MARK`` (see ``gensim_jose.plugin.texts.forms``).
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gensim_jose.search.index import SearchIndex

__all__ = ["SearchIndex"]


def __getattr__(name: str) -> Any:
    """Import ``index`` on first use, so that the ``search`` command can run without gensim."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("gensim_jose.search.index"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
