"""``gensim-jose search``. Most searches import neither gensim nor SciPy, and so start quickly."""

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

_BOLD, _NORMAL = "\x1b[1;31m", "\x1b[0m"


def _is_index(argument: str) -> bool:
    with contextlib.suppress(ValueError, OSError, RuntimeError, ImportError):  # it may be any text
        return kinds.kind_of(argument) == kinds.INDEX
    return False


def _hits(options: Namespace) -> list[dict[str, Any]]:
    where: dict[str, filters.Conditions] = {}
    for name, sign, value in options.where:
        where.setdefault(name, filters.Conditions()).append((sign, value))
    index, words = None, options.words
    if len(words) > 1 and _is_index(words[0]):
        index, *words = words
    query, path = " ".join(words), regular_path(options.model)
    if not index and path and path.is_file():
        with saved.opened(path, options.language) as collection:
            if collection:
                return collection.search(query, options.count, where)
    from gensim_jose.cli import models

    return models.collection(options).search(
        query, options.count, where=where, language=options.language, index=index
    )


def line_of(hit: dict[str, Any], is_marked: bool) -> str:
    snippet = hit["snippet"]
    for start, end in reversed(hit["matches"] if is_marked else []):
        snippet = f"{snippet[:start]}{_BOLD}{snippet[start:end]}{_NORMAL}{snippet[end:]}"
    return f"{hit['score']:6.3f}  {plain(output.line_of(hit, 0))}  {snippet}".rstrip()


def run(options: Namespace) -> None:
    hits = _hits(options)
    is_marked = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    lines = [line_of(hit, is_marked) for hit in hits] or ["nothing found"]
    print(output.to_json(hits) if options.json else "\n".join(lines))
