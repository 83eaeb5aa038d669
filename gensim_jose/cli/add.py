"""``gensim-jose add``"""

from __future__ import annotations

import logging
from argparse import Namespace

from gensim_jose.cli import inputs, models, output
from gensim_jose.model import positions
from gensim_jose.model.documents import wordless

logger = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    if options.index and "-" in options.inputs:
        raise ValueError("with --index the input is read twice; name a file")
    with models.changing(options, *options.inputs) as (model, index):
        documents, before = inputs.documents_like(model, options), len(model._embedding.spans)
        tags = model.add_documents(documents)
        if len(model._embedding.spans) > before and positions.repeats_earlier(model._embedding):
            raise ValueError(
                "the model has these very rows already, and nothing was added. To add them again, "
                "give them ids."
            )
        if index is not None:
            with output.no_warnings():  # the first reading gave them
                index.add(documents)
    if blank := int(wordless(model.dv)[-len(tags) :].sum()):
        logger.warning("%i of the new documents have no word that the model knows", blank)
    result = {"added": len(tags), "documents": len(model.dv)}
    output.show(options, result, ["added {added:,} documents; now {documents:,}".format(**result)])
