"""``gensim-jose train``"""

from __future__ import annotations

import logging
import time
from argparse import Namespace

from gensim_jose.cli import inputs, models, output
from gensim_jose.cli.parser import MODEL_OPTIONS
from gensim_jose.collection import creating
from gensim_jose.corpus.tables.table import format_of
from gensim_jose.plugin.interface import JoSE
from gensim_jose.plugin.texts import finding
from gensim_jose.plugin.texts.info import Level, info_of
from gensim_jose.storage import kinds
from gensim_jose.storage.folders import folder_listing
from gensim_jose.storage.locations import display_name, refuse_overwriting

logger = logging.getLogger(__name__)


def _train_on_ray(model: JoSE, options: Namespace, choices: creating.Choices) -> int:
    from gensim_jose import distributed

    shards: list[str] = []
    for location in options.inputs:
        listing = folder_listing(location)
        if listing and not options.format:
            raise ValueError("on Ray, a folder's files are shards of lines; pass --format lines")
        shards += listing.values() if listing else [location]
    layout = inputs.of(options).layout()
    if options.keep_column or any(s == "-" or format_of(s, layout) != "lines" for s in shards):
        raise ValueError("training on Ray reads only files of one document a line")
    if choices.keep_texts:
        raise ValueError("training on Ray stores no text; give the files to add --keep-texts later")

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

    return creating.create_with(model, train, choices)


def run(options: Namespace) -> None:
    started, texts = time.perf_counter(), finding.file_of(options.output)
    models.check_output(options.output, options.pretrained, *options.inputs, kind=kinds.MODEL)
    for source in options.inputs:
        refuse_overwriting(source, texts)
    names = (*MODEL_OPTIONS, "pooling", "subwords", "workers", "encoding", "tokenizer", "teacher")
    settings = {name: value for name in names if (value := getattr(options, name)) is not None}
    if limit := options.teacher_documents:
        if not options.teacher:
            raise ValueError("--teacher-documents needs a teacher; name one with --teacher")
        settings["teacher_documents"] = None if limit == "all" else limit
    settings["progress"] = False if options.quiet else None
    model, _ = creating.untrained_model(options.paper, settings)
    choices = creating.Choices(options.output, None, models.keep_texts(options), options.language)
    if options.num_workers or options.ray_address:
        left_out = _train_on_ray(model, options, choices)
    elif options.checkpoint_dir or options.documents_url:
        raise ValueError("--checkpoint-dir and --documents-url are for Ray; pass --num-workers too")
    else:
        left_out = creating.create(model, inputs.of(options).table(), choices, ())
    result = {
        "model": display_name(options.output),
        "documents": int(model.dv.is_document.sum()),
        "left_out": left_out,
        "words": len(model.wv),
        "tokens": model.corpus_total_words,
        "epoch_losses": model.epoch_losses,
        "seconds": round(time.perf_counter() - started, 1),
    }
    summary = "saved {model}: {documents:,} documents and {words:,} words, in {seconds} s"
    if (info := info_of(model)) and info.level:
        result["previews"] = display_name(texts)
        holds = (
            "the documents' whole texts" if info.level == Level.WHOLE else "the start of each text"
        )
        summary += f"; {{previews}} holds {holds}"
    output.show(options, result, [summary.format(**result)])
