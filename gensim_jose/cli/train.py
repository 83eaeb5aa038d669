"""``gensim-jose train``: train a new model, and save it with its texts.

This module turns the flags into settings. ``collection.creating`` does the work.
"""

from __future__ import annotations

import time
from argparse import Namespace
from typing import Any

from gensim_jose.cli import inputs, models, output
from gensim_jose.cli.arguments.commands import MODEL_OPTIONS
from gensim_jose.collection import creating
from gensim_jose.corpus.tables.table import format_of
from gensim_jose.plugin.interface import JoSE
from gensim_jose.plugin.texts import finding
from gensim_jose.plugin.texts.info import Level, get_collection_info
from gensim_jose.storage import kinds
from gensim_jose.storage.folders import folder_listing
from gensim_jose.storage.locations import display_name, refuse_overwriting


def _train_on_ray(model: JoSE, options: Namespace, collection_options: creating.Options) -> int:
    """Train on Ray and save the model. Returns the number of removed documents left out."""
    from gensim_jose import distributed  # Ray is an optional dependency.

    shards: list[str] = []
    for location in options.inputs:
        listing = folder_listing(location)
        if listing and not options.format:
            raise ValueError(
                "training on Ray cannot read a folder as one document in each file; pass "
                "--format lines to read each line of its files as a document"
            )
        shards += listing.values() if listing else [location]
    layout = inputs.from_options(options).layout()
    if options.keep_column or any(
        shard == "-" or format_of(shard, layout) != "lines" for shard in shards
    ):
        raise ValueError("training on Ray reads only files with one document on each line")
    if collection_options.keep_texts:
        raise ValueError(
            "training on Ray stores no text; omit --keep-texts, and afterwards run add on the "
            "same files with --keep-texts"
        )

    def train() -> None:
        distributed.train(
            model,
            shards,
            num_workers=options.num_workers,
            threads_per_worker=options.workers,
            address=options.ray_address,
            checkpoint_dir=options.checkpoint_dir,
            documents_url=options.documents_url,
        )

    return creating.create_without_texts(model, train, collection_options)


def _model_settings(options: Namespace) -> dict[str, Any]:
    """Return the arguments for ``JoSE``. A flag that was not given leaves JoSE's default."""
    names = (*MODEL_OPTIONS, "pooling", "subwords", "workers", "encoding", "tokenizer", "teacher")
    settings = {name: value for name in names if (value := getattr(options, name)) is not None}
    if limit := options.teacher_documents:
        if not options.teacher:
            raise ValueError("--teacher-documents needs a teacher; name one with --teacher")
        settings["teacher_documents"] = None if limit == "all" else limit
    settings["progress"] = False if options.quiet else None
    return settings


def run(options: Namespace) -> None:
    started, database_file = time.perf_counter(), finding.file_of(options.output)
    models.check_output(options.output, options.pretrained, *options.inputs, kind=kinds.MODEL)
    for source in options.inputs:
        refuse_overwriting(source, database_file)

    model, callbacks = creating.make_untrained_model(options.paper, _model_settings(options))
    collection_options = creating.Options(
        options.output, keep_texts=models.keep_texts_choice(options), language=options.language
    )
    if options.num_workers or options.ray_address:
        n_left_out = _train_on_ray(model, options, collection_options)
    elif options.checkpoint_dir or options.documents_url:
        raise ValueError("--checkpoint-dir and --documents-url are for Ray; pass --num-workers too")
    else:
        reader = inputs.from_options(options).table()
        n_left_out = creating.create(model, reader, collection_options, callbacks)

    result = {
        "model": display_name(options.output),
        "documents": int(model.dv.is_in_use.sum()),
        "left_out": n_left_out,
        "words": len(model.wv),
        "tokens": model.corpus_total_words,
        "epoch_losses": model.epoch_losses,
        "seconds": round(time.perf_counter() - started, 1),
    }
    summary = "saved {model}: {documents:,} documents and {words:,} words, in {seconds} s"
    if (info := get_collection_info(model)) and info.level != Level.NOTHING:
        # The key is called "previews" even when the database has whole texts.
        result["previews"] = display_name(database_file)
        stored = (
            "the documents' whole texts" if info.level == Level.WHOLE else "the start of each text"
        )
        summary += f"; {{previews}} stores {stored}"
    output.print_result(options, result, [summary.format(**result)])
