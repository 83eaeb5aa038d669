"""``gensim-jose index``"""

from __future__ import annotations

from argparse import Namespace

import numpy as np

from gensim_jose.cli import inputs, linked, models, output
from gensim_jose.search import SearchIndex
from gensim_jose.storage import kinds
from gensim_jose.storage.locations import display_name


def run(options: Namespace) -> None:
    models.check_output(options.output, options.model, *options.inputs, kind=kinds.INDEX)
    with linked.lock(options.model, options):
        model = models.load(options, to_change=True)
        index = SearchIndex(model, inputs.documents_like(model, options), options.language)
        index.entries.own.previews = index.entries.own.previews or {}
        is_whole = bool(np.sum(~index.entries.is_own) >= np.sum(model.dv.is_text))
        linked.link_and_save(model, options, options.output, is_whole)
        index.save(options.output)
    result = {"output": display_name(options.output), "documents": len(index)}
    output.show(options, result, ["indexed {documents:,} documents in {output}".format(**result)])
