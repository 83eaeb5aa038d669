"""``gensim-jose index``: write a search index. ``collection.indexing`` does the work."""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import inputs, models, output
from gensim_jose.storage import kinds
from gensim_jose.storage.locations import display_name


def run(options: Namespace) -> None:
    models.check_output(options.output, options.model, *options.inputs, kind=kinds.INDEX)
    count = models.open_collection(options).write_index(
        options.output,
        inputs.from_options(options),
        language=options.language,
        standalone=options.standalone,
        previews=not options.no_previews,
        tokenizer=options.tokenizer,
    )
    result = {"output": display_name(options.output), "documents": count}
    output.print_result(
        options, result, ["indexed {documents:,} documents in {output}".format(**result)]
    )
