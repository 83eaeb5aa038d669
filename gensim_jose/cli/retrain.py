"""``gensim-jose retrain``"""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import models, output


def run(options: Namespace) -> None:
    models.check_changing(options)
    teacher = False if options.no_teacher else options.teacher
    collection = models.collection(options)
    result = collection.retrain(workers=options.workers, teacher=teacher, output=options.output)
    summary = "trained again on {documents:,} documents; now {words:,} words"
    output.show(options, result, [summary.format(**result)])
