"""``gensim-jose train``"""

from __future__ import annotations

import contextlib
import logging
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from gensim.models.callbacks import CallbackAny2Vec

from gensim_jose import previews
from gensim_jose.cli import inputs, linked, models, output
from gensim_jose.cli.parser import MODEL_OPTIONS
from gensim_jose.corpus import sources
from gensim_jose.corpus.tables.table import format_of
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT
from gensim_jose.jose import JoSE
from gensim_jose.model.reading import reading_of
from gensim_jose.storage import kinds
from gensim_jose.storage.files import check_writable
from gensim_jose.storage.folders import folder_listing
from gensim_jose.storage.locations import display_name, local_path
from gensim_jose.training import progress

logger = logging.getLogger(__name__)


class _EpochLines(CallbackAny2Vec):
    """Progress for a log file, where a bar would be noise."""

    def __init__(self, options: Namespace) -> None:
        self.options = options

    def on_epoch_end(self, model: JoSE) -> None:
        losses = model.epoch_losses
        output.progress(
            self.options, f"epoch {len(losses)} of {model.epochs}: loss {losses[-1]:.4f}"
        )


def _train_here(model: JoSE, options: Namespace) -> None:
    documents = inputs.documents(options, not options.no_previews)
    with sources.resolve(documents, None, reading_of(model)).encoded() as corpus:
        output.progress(options, f"read {len(corpus):,} documents, {corpus.total_words:,} tokens")
        if not corpus.total_words:
            raise ValueError(f"{display_name(options.inputs[0])} holds no words")
        silent = options.quiet or progress.is_shown(model.progress)
        model.build_vocab(corpus)
        model.train(corpus, epochs=model.epochs, callbacks=[] if silent else [_EpochLines(options)])


def _train_on_ray(model: JoSE, options: Namespace) -> None:
    from gensim_jose import distributed

    shards: list[str] = []
    for location in options.inputs:
        listing = folder_listing(location)
        if listing and not options.format:
            raise ValueError("on Ray, a folder's files are shards of lines; pass --format lines")
        shards += listing.values() if listing else [location]
    layout = inputs.layout_of(options)
    if options.keep_column or any(s == "-" or format_of(s, layout) != "lines" for s in shards):
        raise ValueError("training on Ray reads only files of one document a line")
    distributed.train(
        model,
        shards,
        num_workers=options.num_workers,
        threads_per_worker=options.workers,
        address=options.ray_address,
        checkpoint_dir=options.checkpoint_dir,
        documents_url=options.documents_url,
    )


def _keep_locally(model: JoSE) -> Path | None:
    for parent in filter(None, (Path(), model.temp_dir, tempfile.gettempdir())):
        with contextlib.suppress(OSError):
            check_writable(Path(parent, "gensim-jose-rescued"))
            folder = Path(tempfile.mkdtemp(prefix="gensim-jose-rescued-", dir=parent)).absolute()
            try:
                model.save(folder / "model")
            except OSError:
                folder.rmdir()
            else:
                return folder / "model"
    return None


def _save(model: JoSE, target: str) -> None:
    """The training may have taken hours, so a target that fails must not cost the model."""
    try:
        model.save(target)
    except (OSError, ImportError) as error:
        kept = _keep_locally(model)
        outcome = f"The model is kept at {kept}" if kept else "No local folder had room for it"
        raise OSError(f"{output.described(error).rstrip('.')}. {outcome}") from error


def run(options: Namespace) -> None:
    started = time.perf_counter()
    models.check_output(options.output, options.pretrained, *options.inputs, kind=kinds.MODEL)
    texts = previews.file_of(options.output)
    if not options.no_previews and local_path(texts):
        models.check_output(texts, *options.inputs, kind=kinds.PREVIEWS)
    names = (*MODEL_OPTIONS, "pooling", "subwords", "workers", "encoding")
    settings = {name: getattr(options, name) for name in names}
    model = (JoSE.paper if options.paper else JoSE)(
        **{name: value for name, value in settings.items() if value is not None},
        tokenizer=options.tokenizer or FOR_RAW_TEXT,
        progress=False if options.quiet else None,
    )
    if options.seed is not None and model.workers > 1:
        logger.warning("--seed gives the same model twice only with --workers 1")
    if options.num_workers or options.ray_address:
        _train_on_ray(model, options)
    elif options.checkpoint_dir or options.documents_url:
        raise ValueError("--checkpoint-dir and --documents-url are for Ray; pass --num-workers too")
    else:
        _train_here(model, options)
    model.dv.previews = model.dv.previews or {}  # with {}, saving removes an old model's previews
    with linked.lock(options.output, options):
        linked.inherit(model, options.output)
        _save(model, options.output)
    result = {
        "model": display_name(options.output),
        "documents": len(model.dv),
        "words": len(model.wv),
        "tokens": model.corpus_total_words,
        "epoch_losses": model.epoch_losses,
        "seconds": round(time.perf_counter() - started, 1),
    }
    summary = "saved {model}: {documents:,} documents and {words:,} words, in {seconds} s"
    if model.dv.previews:
        result["previews"] = display_name(texts)
        summary += "; the start of each text is in {previews}, which you may delete"
    output.show(options, result, [summary.format(**result)])
