"""One training run, which is one call of ``JoSE.train``.

1. ``train`` checks the model, and opens a feed on the corpus (``feed.py``).
2. It starts a new learning-rate schedule, or resumes an interrupted one (``schedule.py``).
3. It chooses the word vectors that step 5 will average into the documents (``scope.py``). Normally
   these are the live vectors. An update uses a frozen copy from before the run, called the *pooling
   table*, so that old and new documents stay comparable.
4. ``Run.train`` trains the epochs (``cpu.py``), and calls the callbacks around each epoch.
5. It then *pools* the documents: it blends each one's vector with the weighted mean of its words'
   vectors (``final_pooling.py``). If the model has a *teacher*, which is a pretrained text encoder,
   it learns from that too (``distillation.py``).
"""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from gensim.models.callbacks import CallbackAny2Vec

from gensim_jose.core import arguments
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.parallel import Pool
from gensim_jose.corpus.sources import Source
from gensim_jose.plugin.model import teacher, vocabulary
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.settings import Settings, TrainingSettings
from gensim_jose.plugin.training import distillation, final_pooling, interim
from gensim_jose.plugin.training.cpu import CpuBackend, Threading
from gensim_jose.plugin.training.feed import BaseFeed, open_feed
from gensim_jose.plugin.training.kept_corpus import KeptCorpus
from gensim_jose.plugin.training.schedule import EPOCH_STREAM, Epoch, Schedule, plan, progress_bar
from gensim_jose.plugin.training.scope import (
    RunScope,
    choose_scope,
    record_trained_words,
    with_part_rates,
)

logger = logging.getLogger(__name__)

# A document stays near its random start if it is trained on fewer tokens than this, counted after
# subsampling and over all epochs.
_MIN_TRAINED_TOKENS_PER_DOCUMENT = 10


def _refresh_settings(model: BaseModel) -> TrainingSettings:
    """Validate and return the model's settings, and store the converted values in the model.

    They are stored because gensim's threads read attributes such as ``model.workers`` directly.
    """
    settings = TrainingSettings.read(vars(model))
    model.__dict__.update(vars(settings))
    return settings


def _measure_corpus(feed: BaseFeed, requested: Schedule, model: BaseModel) -> None:
    """Fill in the corpus's size in `requested`, and add the corpus's tags if the model has none."""
    if feed.size:
        expected = requested.total_examples, requested.total_words
        for unit, stated, actual in strict_zip(("documents", "tokens"), expected, feed.size):
            if stated and stated != actual:
                hint = "" if actual else "; it may be an iterator that has been used up"
                logger.warning(
                    "the corpus has %i %s, not the %i expected%s", actual, unit, stated, hint
                )
        requested.total_examples, requested.total_words = feed.size
    needs_tags = model.document_vectors and not len(model.dv) and not len(model.dv.removed)
    if not needs_tags and (requested.total_examples or requested.total_words):
        return
    counts = feed.count_corpus()
    requested.total_examples, requested.total_words = counts.documents, counts.tokens
    if needs_tags:  # for example, after build_vocab_from_freq
        remedy = "Lower vector_size, or pass document_vectors=False."
        vocabulary.check_memory(model.embedding, len(counts.tags), remedy)
        vocabulary.add_documents(model, counts.tags)
        # Word counts alone do not give the mean length of a document.
        if model.pooling == "concentration":
            model.embedding.mean_length = counts.tokens / max(counts.documents, 1)


def _learn_from_teacher(model: BaseModel, backend: CpuBackend, settings: TrainingSettings) -> None:
    """If there is a teacher, fit word vectors that imitate it, and pool again from those."""
    model.dv.pooled_vectors = None
    sample = model.teacher_sample if teacher.has_sample(model) else None
    if sample and (targets := distillation.fit_table(model.embedding, sample, settings)):
        backend.infer(settings)
        model.embedding.normalise(model.dv, map_parts=backend.map_parts)
        distillation.keep_targets(model.dv, targets)


def _pool_kept_corpus(model: BaseModel, kept: KeptCorpus) -> None:
    """For a first training in parts, learn the words' weights and pool every part so far."""
    settings, embedding = _refresh_settings(model), model.embedding
    with contextlib.closing(Pool(settings.workers)) as thread_pool:
        embedding.prepare_for_training(settings, model.dv, map_parts=thread_pool.map)
        backend = CpuBackend(model, kept.feed(model), Threading.silent(model), thread_pool)
        backend.sync(settings)
        # These documents are stale: they were trained with earlier word vectors.
        final_pooling.pool_documents(
            backend, embedding, settings, kept.total_words, None, are_stale=True
        )
        _learn_from_teacher(model, backend, settings)


def _apply_scope(model: BaseModel, scope: RunScope, feed: BaseFeed, settings: Settings) -> RunScope:
    """Prepare the model and the feed for `scope`, and return the scope with its final rates."""
    if scope.freezes_table:
        model.embedding.freeze_table(settings)
    feed.new_words = scope.new_words
    if not scope.pools_later:
        model.kept_corpus = KeptCorpus(model) if scope.stores_corpus else None
    if scope.stores_corpus:
        model.kept_corpus.add_missing(model, feed, scope.rows)
    record_trained_words(model, scope)
    if scope.pools_later:
        return with_part_rates(scope, model.kept_corpus.word_counts)
    return scope


def train(
    model: BaseModel,
    source: Source,
    requested: Schedule,
    restarts_schedule: bool,
    threads: Threading,
    callbacks: Sequence[CallbackAny2Vec],
) -> Run:
    """Train a model on a corpus, and return the completed ``Run``.

    If `requested` matches the schedule of an interrupted run, that run is resumed, unless
    `restarts_schedule` is set.
    """
    settings = _refresh_settings(model)
    vocabulary.require_words(model)
    embedding, dv = model.embedding, model.dv
    with contextlib.ExitStack() as stack:
        # A run on one part of a corpus defers its pooling until ``dv.vectors`` is next read. The
        # setup below reads it, so set that pooling aside, and put it back if the setup fails.
        previous_pooling, dv.pending_pooling = dv.pending_pooling, None
        on_exit = stack.enter_context(contextlib.ExitStack())
        on_exit.callback(setattr, dv, "pending_pooling", previous_pooling)
        thread_pool = stack.enter_context(contextlib.closing(Pool(settings.workers)))
        # Check only the words here, because the documents' rows are not known yet.
        embedding.prepare_for_training(settings, dv, slice(0, 0), thread_pool.map)
        feed = stack.enter_context(open_feed(source, model, settings.shuffle))
        _measure_corpus(feed, requested, model)
        feed.expected_documents = requested.total_examples
        feed.expected_tokens = requested.total_words
        schedule, stop, is_resuming = plan(embedding.unfinished_run, requested, restarts_schedule)
        scope = choose_scope(model, *feed.survey(), is_resuming)
        if (
            teacher.checked(model.teacher) is not None
            and not scope.freezes_table
            and not teacher.has_sample(model)
        ):
            model.teacher_sample = teacher.read_sample(model, source, None)
        embedding.prepare_for_training(settings, dv, feed.span, thread_pool.map)
        scope = _apply_scope(model, scope, feed, settings)
        # The setup has succeeded, so discard the earlier run's pending pooling. This run either
        # pools the documents itself, or leaves a new pooling pending.
        on_exit.pop_all()
        new_pooling = None
        if scope.pools_later:
            pool_all = functools.partial(_pool_kept_corpus, model, model.kept_corpus)
            # The pair is (thread id, function). With None as the id, any thread that reads
            # ``dv.vectors`` calls the function.
            new_pooling = (None, pool_all)
        on_exit.callback(setattr, dv, "pending_pooling", new_pooling)
        backend = stack.enter_context(
            contextlib.closing(CpuBackend(model, feed, threads, thread_pool, scope))
        )
        run = Run(model, backend, scope, feed, callbacks)
        model.add_lifecycle_event("train", msg=f"training {model} on {len(model.wv)} words")
        interim.resume(model, feed.span, is_resuming)
        run.train(schedule, stop, starts_unpooled=bool(schedule.done or previous_pooling))
        if not scope.freezes_table:
            model.documents_at_last_full_training = int(dv.is_document.sum())
    return run


@dataclass
class Run:
    """The epoch loop of one run, and its totals."""

    model: BaseModel
    backend: CpuBackend
    scope: RunScope
    feed: BaseFeed
    callbacks: Sequence[CallbackAny2Vec]
    trained_tokens: int = 0  # tokens trained on, after subsampling
    read_tokens: int = 0  # tokens read, before subsampling
    jobs: int = 0  # jobs completed
    corpus_tokens: int = 0  # the corpus's size; an estimate until an epoch has counted it

    def notify(self, event: str) -> None:
        """Call the method named `event` on every callback."""
        for callback in self.callbacks:
            getattr(callback, event)(self.model)

    def _notify_with_pooling(self, event: str, needs_pooling: bool) -> None:
        """Call the callbacks, and pool the documents temporarily if a callback reads them."""
        if not (self.callbacks and (needs_pooling or self.scope.pools_later)):
            self.notify(event)
            return

        def pool() -> None:
            self._reload_after_callback()
            if self.scope.pools_later:
                _pool_kept_corpus(self.model, self.model.kept_corpus)
            else:
                self._pool_documents()

        span = slice(None) if self.scope.pools_later else self.feed.span
        with interim.pooled_on_demand(self.model, span, pool):
            self.notify(event)

    def _pool_documents(self) -> None:
        """Pool the corpus's documents, unless pooling is deferred."""
        model, scope = self.model, self.scope
        if not scope.pools_later:
            final_pooling.pool_documents(
                self.backend,
                model.embedding,
                _refresh_settings(model),
                self.corpus_tokens,
                scope.new_counts,
                scope.freezes_table,
            )

    def _add_contexts(self, tokens: int) -> None:
        """Blend contexts into the words, for a words-only model that is not being updated."""
        model = self.model
        if not model.document_vectors and self.scope.word_rates is None:
            final_pooling.add_contexts(
                model.embedding,
                _refresh_settings(model),
                model.alpha * tokens,
                self.backend.map_parts,
            )

    def _run_final_steps(self, schedule: Schedule) -> None:
        """Adjust the words, pool the documents, and learn from the teacher."""
        embedding = self.model.embedding
        final_pooling.adjust_words(embedding, _refresh_settings(self.model), self.scope.new_counts)
        self._pool_documents()
        if not self.scope.freezes_table:
            embedding.unfreeze_table()
            if not self.scope.pools_later:
                _learn_from_teacher(self.model, self.backend, _refresh_settings(self.model))
        if schedule.done == schedule.epochs:
            embedding.unfinished_run = None

    def train(self, schedule: Schedule, stop: int, starts_unpooled: bool) -> None:
        """Train until `stop` epochs of the schedule are done, or a callback or Ctrl-C stops it.

        With `starts_unpooled`, the documents are pooled even if no epoch is completed.
        """
        model, settings = self.model, _refresh_settings(self.model)
        self._begin(schedule, settings)
        self._notify_with_pooling("on_train_begin", needs_pooling=False)
        self.corpus_tokens, needs_pooling = max(schedule.total_words or 0, 1), starts_unpooled
        try:
            with progress_bar(_refresh_settings(model).progress, schedule, stop) as on_progress:
                while schedule.done < stop and not model.stop_training:
                    model.embedding.unfinished_run = asdict(schedule)
                    self._notify_with_pooling("on_epoch_begin", needs_pooling)
                    if self.callbacks:
                        settings = self._reload_after_callback()
                        rates = arguments.checked(alpha=model.alpha, min_alpha=model.min_alpha)
                        schedule.alpha, schedule.min_alpha = rates.values()
                    epoch = schedule.next_epoch(
                        [settings.seed, EPOCH_STREAM, len(model.epoch_losses)], on_progress
                    )
                    # A model that was trained before has pooled vectors. This epoch overwrites
                    # them, so they must be pooled again even if it is interrupted.
                    if model.epoch_losses:
                        needs_pooling = True
                    try:
                        self.backend.train(epoch, settings)
                    except BaseException:
                        self.backend.sync(settings)
                        raise
                    needs_mean_word_vector = bool(self.callbacks) or schedule.done + 1 == stop
                    self.backend.sync(settings, needs_mean_word_vector)
                    self.corpus_tokens, needs_pooling = epoch.tokens, epoch.tokens > 0
                    if schedule.done + 1 == schedule.epochs:
                        self._add_contexts(epoch.tokens * schedule.epochs)
                    self._record_epoch(epoch, schedule)
                    # Pool before the last callback, so that a checkpoint saved there is complete.
                    if schedule.done == stop:
                        needs_pooling = False
                        self._run_final_steps(schedule)
                    self._notify_with_pooling("on_epoch_end", needs_pooling)
        except KeyboardInterrupt:
            if needs_pooling:
                self.backend.sync(settings)
                logger.warning("interrupted; pooling the documents. Press Ctrl-C again to skip.")
                self._pool_documents()
            raise
        if needs_pooling:
            self._reload_after_callback()
            self._run_final_steps(schedule)
        if self.read_tokens and not self.trained_tokens:
            logger.warning(
                "nothing was trained: either no word of the corpus is in the vocabulary, or "
                "subsampling dropped every token. Check the corpus and the value of sample."
            )

    def _begin(self, schedule: Schedule, settings: Settings) -> None:
        """Set the model's attributes for this run, and warn about doubtful settings."""
        model = self.model
        model.alpha, model.min_alpha = schedule.alpha, schedule.min_alpha
        model.epochs = schedule.epochs
        model.running_training_loss = 0.0
        model.stop_training = False
        is_fresh = not schedule.done and not self.scope.freezes_table
        if is_fresh and schedule.alpha_after(0) > model.min_alpha_yet_reached:
            logger.warning("Effective 'alpha' higher than previous training cycles")
        if len(model.dv) and not model.train_count:
            self._warn_of_too_little_training(schedule.epochs, settings)

    def _warn_of_too_little_training(self, epochs: int, settings: Settings) -> None:
        dv = self.model.dv
        mean_length = float(dv.word_counts.sum() / max(dv.doc_counts.astype(bool).sum(), 1))
        kept_fraction = self.model.embedding.current_lookup_tables(settings).kept_fraction
        n_tokens = mean_length * kept_fraction * epochs
        if n_tokens < _MIN_TRAINED_TOKENS_PER_DOCUMENT:
            logger.warning(
                "with sample=%g and %i epochs a document is trained on about %.1f tokens in total, "
                "too few to learn from. Raise epochs, or keep more tokens with a larger sample or "
                "sample=0.",
                settings.sample,
                epochs,
                n_tokens,
            )

    def _reload_after_callback(self) -> TrainingSettings:
        """Validate the settings and arrays again, because a callback may have changed them."""
        settings = _refresh_settings(self.model)
        self.model.embedding.prepare_for_training(
            settings, self.model.dv, self.feed.span, self.backend.map_parts
        )
        self.model.embedding.refresh_derived_data(settings, self.backend.map_parts)
        return settings

    def _record_epoch(self, epoch: Epoch, schedule: Schedule) -> None:
        """Add a completed epoch to the run's totals, the schedule and the model."""
        self.trained_tokens += epoch.kept
        self.read_tokens += epoch.tokens
        self.jobs += len(epoch.results)
        schedule.done += 1
        model = self.model
        # The run counts as unfinished until its documents have been pooled.
        model.embedding.unfinished_run = asdict(schedule)
        model.epoch_losses.append(epoch.loss / max(epoch.pairs, 1))
        model.running_training_loss += epoch.loss
        model.min_alpha_yet_reached = epoch.last_alpha
