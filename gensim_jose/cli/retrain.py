"""``gensim-jose retrain``: train a model from scratch on its stored texts."""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import models, output


def run(options: Namespace) -> None:
    models.check_change_outputs(options)
    teacher = False if options.no_teacher else options.teacher
    collection = models.open_collection(options)
    result = collection.retrain(workers=options.workers, teacher=teacher, output=options.output)
    summary = "retrained on {documents:,} documents; the vocabulary has {words:,} words"
    output.print_result(options, result, [summary.format(**result)])
