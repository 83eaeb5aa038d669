"""``gensim-jose remove``"""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import models, output


def run(options: Namespace) -> None:
    with models.changing(options) as (model, _):  # an index follows its model's removals
        tags = {models.tag_named(model, name) for name in options.ids}
        model.remove_documents(tags)
    result = {"removed": len(tags), "documents": len(model.dv)}
    summary = "removed {removed:,} documents; now {documents:,}"
    output.show(options, result, [summary.format(**result)])
