"""``gensim-jose remove``: remove documents. ``collection.removing`` does the work."""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import models, output


def run(options: Namespace) -> None:
    models.check_change_outputs(options)
    result = models.open_collection(options).remove(
        options.ids, index=options.index, output=options.output
    )
    summary = "documents removed from the model: {removed:,}; remaining: {documents:,}"
    output.print_result(options, result, [summary.format(**result)])
