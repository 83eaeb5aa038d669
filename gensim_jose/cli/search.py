"""``gensim-jose search``: search a collection or an index.

Importing gensim and SciPy takes longer than a search. So an ordinary local collection is searched
by ``search.saved``, which needs neither, and ``Collection`` is imported only for the other cases.
"""

from __future__ import annotations

import contextlib
import os
import sys
from argparse import Namespace
from typing import Any

from gensim_jose.cli import output
from gensim_jose.core.display import plain
from gensim_jose.search import filters, saved
from gensim_jose.storage import kinds
from gensim_jose.storage.locations import regular_path

_BOLD_RED, _RESET = "\x1b[1;31m", "\x1b[0m"


def _is_index(argument: str) -> bool:
    """Return whether an argument names an index file. It may instead be any word of the query."""
    with contextlib.suppress(ValueError, OSError, RuntimeError, ImportError):
        return kinds.kind_of(argument) == kinds.INDEX
    return False


def _search(options: Namespace) -> list[dict[str, Any]]:
    where: dict[str, filters.Conditions] = {}
    for name, operator, value in options.where:
        where.setdefault(name, filters.Conditions()).append((operator, value))
    index, words = None, options.words
    if len(words) > 1 and _is_index(words[0]):
        index, *words = words
    query, path = " ".join(words), regular_path(options.model)
    if not index and path and path.is_file():
        with saved.opened(path, options.language) as collection:
            if collection:
                return collection.search(query, options.count, where)
    from gensim_jose.cli import models

    return models.open_collection(options).search(
        query, options.count, where=where, language=options.language, index=index
    )


def format_hit(hit: dict[str, Any], highlight: bool) -> str:
    """Return one line with a hit's score, id, kept values and snippet."""
    snippet = hit["snippet"]
    for start, end in reversed(hit["matches"] if highlight else []):
        snippet = f"{snippet[:start]}{_BOLD_RED}{snippet[start:end]}{_RESET}{snippet[end:]}"
    document = plain(output.format_document(hit, preview_length=0))
    return f"{hit['score']:6.3f}  {document}  {snippet}".rstrip()


def run(options: Namespace) -> None:
    hits = _search(options)
    highlight = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    lines = [format_hit(hit, highlight) for hit in hits] or ["nothing found"]
    print(output.to_json(hits) if options.json else "\n".join(lines))
