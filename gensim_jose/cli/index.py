"""``gensim-jose index``"""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import inputs, models, output
from gensim_jose.search import SearchIndex
from gensim_jose.storage.locations import display_name


def run(options: Namespace) -> None:
    models.check_output(options.output, options.model, *options.inputs)
    model = models.load(options)
    index = SearchIndex(model, inputs.documents_like(model, options), options.language)
    index.save(options.output)
    result = {"output": display_name(options.output), "documents": len(index)}
    output.show(options, result, ["indexed {documents:,} documents in {output}".format(**result)])
