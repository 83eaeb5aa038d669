"""``gensim-jose remove``"""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import models, output


def run(options: Namespace) -> None:
    models.check_changing(options)
    result = models.collection(options).remove(
        options.ids, index=options.index, output=options.output
    )
    summary = "removed {removed:,} documents; now {documents:,}"
    output.show(options, result, [summary.format(**result)])
