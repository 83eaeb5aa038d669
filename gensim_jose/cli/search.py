"""``gensim-jose search``"""

from __future__ import annotations

import logging
from argparse import Namespace

from gensim_jose import previews
from gensim_jose.cli import models, output
from gensim_jose.search import SearchIndex, filters

logger = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    where: dict[str, filters.Conditions] = {}
    for name, sign, value in options.where:
        where.setdefault(name, filters.Conditions()).append((sign, value))
    model = models.load(options)
    index = SearchIndex.load(options.index, model)
    if (lacking := int(model.dv.is_text.sum()) - len(index)) > 0:
        logger.warning(
            "the model has %i more documents than the index; run the command index again", lacking
        )
    hits = index.search(" ".join(options.words), options.count, where=where)
    entries = index.entries
    previews.load(options.index, entries.own)
    result = [
        models.listed(
            tag, entries.preview(entries.entry_of(tag)), entries.kept_values(tag), score=score
        )
        for tag, score in hits
    ]
    lines = [f"{item['score']:6.3f}  {models.line_of(item, 100)}" for item in result]
    output.show(options, result, lines or ["nothing found"])
