"""The work behind the constructor and ``train``: from a corpus argument to a finished run."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from gensim_jose import arguments, training, vocabulary, weights
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.readers import DocumentReader, Reader, reader_for
from gensim_jose.feed import Feed
from gensim_jose.files import TransportParams
from gensim_jose.workers import Trainer

logger = logging.getLogger(__name__)

Source = Reader | EncodedCorpus


def source_of(
    model: Any,
    documents: Any,
    corpus_file: Any,
    encoding: str | None = None,
    transport_params: TransportParams = None,
    passes: int = 1,
) -> Source:
    """Check a corpus argument, without reading it."""
    for given, other in ((documents, corpus_file), (corpus_file, documents)):
        if isinstance(given, EncodedCorpus) and other is None:
            if given._tokenizer not in (None, model.tokenizer):
                raise ValueError(
                    f"this corpus was encoded with tokenizer={given._tokenizer!r}; give the model "
                    "the same, so that it splits new text alike"
                )
            return given
    options = arguments.checked(
        encoding=encoding or model.encoding,
        transport_params=model.transport_params if transport_params is None else transport_params,
        temp_dir=model.temp_dir,
        workers=model.workers,
        tokenizer=model.tokenizer,
    )
    reader = reader_for(documents, corpus_file, **options)
    if passes > 1 and isinstance(documents, Iterator):
        raise TypeError(
            f"Using a generator as corpus_iterable can't support {passes} passes. Try a "
            "re-iterable sequence: a list, or a class whose __iter__ starts afresh."
        )
    return reader


def _is_streamed(model: Any, source: Source) -> bool:
    """Files are always encoded: that keeps their order too, and spares a remote store."""
    if model.shuffle or not isinstance(source, DocumentReader):
        return False
    return not isinstance(source.documents, Iterator)


def require_words(model: Any) -> None:
    if len(model.wv):
        return
    if not model.corpus_total_words:
        raise RuntimeError(
            "you must first build vocabulary before training the model, from a corpus with words"
        )
    raise RuntimeError(
        f"the vocabulary is empty: min_count={model.effective_min_count} keeps none of the "
        f"corpus's {model.corpus_total_words:,} tokens. Lower min_count, or give more text."
    )


def build_and_train(model: Any, documents: Any, corpus_file: Any, callbacks: Any) -> None:
    """Do the constructor's work, reading the corpus only once where that is possible."""
    source = source_of(model, documents, corpus_file, passes=model.epochs + 1)
    with contextlib.ExitStack() as stack:
        if not (
            isinstance(source, EncodedCorpus) or _is_streamed(model, source) or model.max_vocab_size
        ):
            documents = stack.enter_context(EncodedCorpus._temporary(source, model.temp_dir))
            corpus_file = None
        model.build_vocab(documents, corpus_file=corpus_file)
        model.train(
            documents,
            corpus_file=corpus_file,
            total_examples=model.corpus_count,
            total_words=model.corpus_total_words,
            epochs=model.epochs,
            callbacks=callbacks,
        )


def _compare_sizes(wanted: training.Schedule, corpus: EncodedCorpus) -> None:
    for unit, expected, found in (
        ("documents", wanted.total_examples, len(corpus)),
        ("tokens", wanted.total_words, corpus.total_words),
    ):
        if expected and expected != found:
            hint = "" if found else "; it may be an iterator that has been used up"
            logger.warning(
                "the corpus has %i %s, not the %i expected%s", found, unit, expected, hint
            )


def train(
    model: Any,
    source: Source,
    wanted: training.Schedule,
    afresh: bool,
    queue_factor: int,
    report_delay: float,
    callbacks: Any,
) -> tuple[int, int]:
    settings = arguments.checked_settings(model, arguments.TRAINING_SETTINGS)
    require_words(model)
    vars(model).update(settings)
    weights.prepare_for_training(model)
    with contextlib.ExitStack() as stack:
        corpus: Any = source
        if not isinstance(source, EncodedCorpus) and not _is_streamed(model, source):
            encoded = EncodedCorpus._temporary(source, model.temp_dir, model.wv.key_to_index)
            corpus = stack.enter_context(encoded)
        if isinstance(corpus, EncodedCorpus):
            _compare_sizes(wanted, corpus)
            wanted.total_examples, wanted.total_words = len(corpus), corpus.total_words
        if not len(model.dv) or not (wanted.total_examples or wanted.total_words):
            census = vocabulary.take_census(corpus)
            wanted.total_examples, wanted.total_words = census.documents, census.tokens
            if not len(model.dv):  # as after build_vocab_from_freq
                with vocabulary.all_or_nothing(model, update=True):
                    vocabulary.register_tags(model.dv, census.tags)
                    vocabulary.add_missing_rows(model)
        trainer = Trainer(model, Feed(model, corpus), queue_factor, report_delay)
        return training.run(model, trainer, *training.plan(model, wanted, afresh), callbacks)
