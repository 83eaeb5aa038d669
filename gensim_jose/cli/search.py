"""``gensim-jose search``"""

from __future__ import annotations

import contextlib
from argparse import Namespace

from gensim_jose.cli import models, output
from gensim_jose.search import filters
from gensim_jose.storage import kinds


def _is_index(argument: str) -> bool:
    with contextlib.suppress(ValueError, OSError, RuntimeError, ImportError):  # it may be any text
        return kinds.kind_of(argument) == kinds.INDEX
    return False


def run(options: Namespace) -> None:
    where: dict[str, filters.Conditions] = {}
    for name, sign, value in options.where:
        where.setdefault(name, filters.Conditions()).append((sign, value))
    index, words = None, options.words
    if len(words) > 1 and _is_index(words[0]):
        index, *words = words
    result = models.collection(options).search(
        " ".join(words), options.count, where=where, language=options.language, index=index
    )
    lines = [f"{item['score']:6.3f}  {models.line_of(item, 100)}" for item in result]
    output.show(options, result, lines or ["nothing found"])
