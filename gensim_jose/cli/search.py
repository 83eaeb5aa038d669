"""``gensim-jose search``"""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import models, output
from gensim_jose.search import SearchIndex


def run(options: Namespace) -> None:
    where: dict[str, list[str]] = {}
    for name, value in options.where:
        where.setdefault(name, []).append(value)
    model = models.load(options)
    index = SearchIndex.load(options.index, model)
    hits = index.search(" ".join(options.words), options.count, where=where)
    result = [models.described(model, tag, index._dv, score=score) for tag, score in hits]
    lines = [f"{item['score']:6.3f}  {models.line_of(item, 100)}" for item in result]
    output.show(options, result, lines or ["nothing found"])
