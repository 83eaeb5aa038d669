"""One call to ``train``: its epochs, its callbacks and the record that it leaves."""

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
from gensim_jose.plugin.training.backend import Backend
from gensim_jose.plugin.training.cpu import CpuBackend, Threading
from gensim_jose.plugin.training.feed import AnyFeed, open_feed
from gensim_jose.plugin.training.kept_corpus import KeptCorpus
from gensim_jose.plugin.training.schedule import Epoch, Schedule, plan, progress_bar
from gensim_jose.plugin.training.scope import (
    Scope,
    note_trained_words,
    scope_of,
    with_rates_of_a_part,
)

logger = logging.getLogger(__name__)

# A document that keeps fewer tokens than this over a whole run stays near its random start.
_FEW_UPDATES = 10


def _settings_of(model: BaseModel) -> TrainingSettings:
    """Read, and write the plain values back: gensim's threads count on ``model.workers``."""
    settings = TrainingSettings.read(vars(model))
    model.__dict__.update(vars(settings))
    return settings


def _measure_corpus(feed: AnyFeed, wanted: Schedule, model: BaseModel) -> None:
    """Put the corpus's true size into `wanted`, and give a model with no tags the corpus's."""
    if feed.size:
        expected = wanted.total_examples, wanted.total_words
        for unit, said, found in strict_zip(("documents", "tokens"), expected, feed.size):
            if said and said != found:
                hint = "" if found else "; it may be an iterator that has been used up"
                logger.warning(
                    "the corpus has %i %s, not the %i expected%s", found, unit, said, hint
                )
        wanted.total_examples, wanted.total_words = feed.size
    needs_tags = model.document_vectors and not len(model.dv) and not len(model.dv.removed)
    if not needs_tags and (wanted.total_examples or wanted.total_words):
        return
    census = feed.census()
    wanted.total_examples, wanted.total_words = census.documents, census.tokens
    if needs_tags:  # as after build_vocab_from_freq
        remedy = "Lower vector_size, or pass document_vectors=False."
        vocabulary.check_memory(model.embedding, len(census.tags), remedy)
        vocabulary.add_documents(model, census.tags)
        if model.pooling == "concentration":  # word counts alone could not tell
            model.embedding.mean_length = census.tokens / max(census.documents, 1)


def _learn_from_teacher(model: BaseModel, backend: Backend, settings: TrainingSettings) -> None:
    """Fit the table to the teacher's sample, if there is one, and pool the documents from it."""
    model.dv.pooled_vectors = None
    sample = model.teacher_sample if teacher.has_sample(model) else None
    if sample and (targets := distillation.fit_table(model.embedding, sample, settings)):
        backend.infer(settings)
        model.embedding.normalise(model.dv, map_parts=backend.map_parts)
        distillation.keep_targets(model.dv, targets)


def _pool_kept_corpus(model: BaseModel, kept: KeptCorpus) -> None:
    """Make the table again, and pool the documents of every earlier run from it."""
    settings, embedding = _settings_of(model), model.embedding
    with contextlib.closing(Pool(settings.workers)) as pool:
        embedding.prepare_for_training(settings, model.dv, map_parts=pool.map)
        backend = CpuBackend(model, kept.feed(model), Threading.silent(model), pool)
        backend.sync(settings)
        final_pooling.pool_documents(backend, embedding, settings, kept.total_words, None, True)
        _learn_from_teacher(model, backend, settings)


def _apply_scope(model: BaseModel, scope: Scope, feed: AnyFeed, settings: Settings) -> Scope:
    if scope.keeps_table:
        model.embedding.fix_table(settings)
    feed.new_words = scope.new_words
    if not scope.pools_later:
        model.kept_corpus = KeptCorpus(model) if scope.keeps_corpus else None
    if scope.keeps_corpus:
        model.kept_corpus.take_in(model, feed, scope.rows)
    note_trained_words(model, scope)
    return (
        with_rates_of_a_part(scope, model.kept_corpus.word_counts) if scope.pools_later else scope
    )


def train(
    model: BaseModel,
    source: Source,
    wanted: Schedule,
    afresh: bool,
    threads: Threading,
    callbacks: Sequence[CallbackAny2Vec],
) -> Run:
    """Train on a corpus. Unless `afresh`, an unfinished run of the same shape goes on."""
    settings = _settings_of(model)
    vocabulary.require_words(model)
    embedding, dv = model.embedding, model.dv
    pending, dv.pending_finish = dv.pending_finish, None
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: setattr(dv, "pending_finish", pending))
        pool = stack.enter_context(contextlib.closing(Pool(settings.workers)))
        embedding.prepare_for_training(settings, dv, slice(0, 0), pool.map)
        feed = stack.enter_context(open_feed(source, model, settings.shuffle))
        _measure_corpus(feed, wanted, model)
        feed.expected_documents, feed.expected_tokens = wanted.total_examples, wanted.total_words
        schedule, stop = plan(embedding.unfinished_run, wanted, afresh)
        scope = scope_of(model, *feed.survey(), resumes=schedule is not wanted)
        if model.teacher is not None and not scope.keeps_table and not teacher.has_sample(model):
            model.teacher_sample = teacher.read_sample(model, source, None)
        embedding.prepare_for_training(settings, dv, feed.span, pool.map)
        scope = _apply_scope(model, scope, feed, settings)
        pending = None
        if scope.pools_later:
            pending = None, functools.partial(_pool_kept_corpus, model, model.kept_corpus)
        backend = stack.enter_context(
            contextlib.closing(CpuBackend(model, feed, threads, pool, scope))
        )
        run = Run(model, backend, scope, feed, callbacks)
        model.add_lifecycle_event("train", msg=f"training {model} on {len(model.wv)} words")
        interim.resume(model, feed.span, is_wanted=schedule is not wanted)
        run.train(schedule, stop)
    return run


@dataclass
class Run:
    model: BaseModel
    backend: Backend
    scope: Scope
    feed: AnyFeed
    callbacks: Sequence[CallbackAny2Vec]
    kept: int = 0  # tokens trained on, after subsampling
    read: int = 0
    jobs: int = 0

    def notify(self, event: str) -> None:
        for callback in self.callbacks:
            getattr(callback, event)(self.model)

    def _notify_midway(self, event: str, tokens: int) -> None:
        """Let callbacks see finished documents, if they look."""
        if not (self.callbacks and (tokens or self.scope.pools_later)):
            self.notify(event)
            return

        def pool() -> None:
            self._take_up_changes()
            if self.scope.pools_later:
                _pool_kept_corpus(self.model, self.model.kept_corpus)
            else:
                self._pool(tokens)

        span = slice(None) if self.scope.pools_later else self.feed.span
        with interim.finished_on_demand(self.model, span, pool):
            self.notify(event)

    def _pool(self, tokens: int) -> None:
        model, scope = self.model, self.scope
        if not scope.pools_later:
            final_pooling.pool_documents(
                self.backend,
                model.embedding,
                _settings_of(model),
                tokens,
                scope.new_counts,
                scope.keeps_table,
            )

    def _add_contexts(self, tokens: int) -> None:
        model = self.model
        if not model.document_vectors and self.scope.word_rates is None:
            amount, map_parts = model.alpha * tokens, self.backend.map_parts
            final_pooling.add_contexts(model.embedding, _settings_of(model), amount, map_parts)

    def _finish(self, tokens: int, schedule: Schedule) -> None:
        embedding = self.model.embedding
        final_pooling.begin(embedding, _settings_of(self.model), self.scope.new_counts)
        self._pool(tokens)
        if not self.scope.keeps_table:
            embedding.remake_table()
            if not self.scope.pools_later:
                _learn_from_teacher(self.model, self.backend, _settings_of(self.model))
        if schedule.done == schedule.epochs:
            embedding.unfinished_run = None

    def train(self, schedule: Schedule, stop: int) -> None:
        """Train until epoch `stop`, or until a callback or Ctrl-C ends the run."""
        model, settings = self.model, _settings_of(self.model)
        self._begin(schedule, settings)
        self._notify_midway("on_train_begin", 0)
        # The corpus's size, while the documents have yet to be pooled.
        unfinished_tokens = (schedule.total_words or 1) if schedule.done == schedule.epochs else 0
        try:
            with progress_bar(_settings_of(model).progress, schedule, stop) as on_progress:
                while schedule.done < stop and not model.stop_training:
                    model.embedding.unfinished_run = asdict(schedule)
                    self._notify_midway("on_epoch_begin", unfinished_tokens)
                    if self.callbacks:
                        settings = self._take_up_changes()
                        rates = arguments.checked(alpha=model.alpha, min_alpha=model.min_alpha)
                        schedule.alpha, schedule.min_alpha = rates.values()
                    epoch = schedule.next_epoch(
                        [settings.seed, 3, len(model.epoch_losses)], on_progress
                    )
                    try:
                        self.backend.train(epoch, settings)
                    except BaseException:
                        self.backend.sync(settings)
                        raise
                    self.backend.sync(settings, bool(self.callbacks) or schedule.done + 1 == stop)
                    unfinished_tokens = epoch.tokens
                    if schedule.done + 1 == schedule.epochs:
                        self._add_contexts(epoch.tokens * schedule.epochs)
                    self._record(epoch, schedule)
                    # Before the last callback, so that a checkpoint of the last epoch is complete.
                    if schedule.done == stop:
                        unfinished_tokens = 0
                        self._finish(epoch.tokens, schedule)
                    self._notify_midway("on_epoch_end", unfinished_tokens)
        except KeyboardInterrupt:
            if unfinished_tokens:
                self.backend.sync(settings)
                logger.warning("interrupted; finishing the documents, which Ctrl-C skips")
                self._pool(unfinished_tokens)
            raise
        if unfinished_tokens:
            self._take_up_changes()
            self._finish(unfinished_tokens, schedule)
        if self.read and not self.kept:
            logger.warning(
                "no token was trained on: none is in the vocabulary, or sample dropped all"
            )

    def _begin(self, schedule: Schedule, settings: Settings) -> None:
        model = self.model
        model.alpha, model.min_alpha = schedule.alpha, schedule.min_alpha
        model.epochs = schedule.epochs
        model.running_training_loss = 0.0
        model.stop_training = False
        is_fresh = not schedule.done and not self.scope.keeps_table
        if is_fresh and schedule.alpha_after(0) > model.min_alpha_yet_reached:
            logger.warning("Effective 'alpha' higher than previous training cycles")
        if len(model.dv) and not model.train_count:
            self._warn_of_few_updates(schedule.epochs, settings)

    def _warn_of_few_updates(self, epochs: int, settings: Settings) -> None:
        length = float(
            self.model.dv.word_counts.sum() / max(self.model.dv.doc_counts.astype(bool).sum(), 1)
        )
        updates = length * self.model.embedding.current_tables(settings).kept_fraction * epochs
        if updates < _FEW_UPDATES:
            logger.warning(
                "with sample=%g and %i epochs a document gets about %.1f updates, too few to learn "
                "from. Raise epochs, or keep more tokens with a larger sample or sample=0.",
                settings.sample,
                epochs,
                updates,
            )

    def _take_up_changes(self) -> TrainingSettings:
        """A callback may have changed any setting or array."""
        settings = _settings_of(self.model)
        self.model.embedding.prepare_for_training(
            settings, self.model.dv, self.feed.span, self.backend.map_parts
        )
        self.model.embedding.note_new_vectors(settings, self.backend.map_parts)
        return settings

    def _record(self, epoch: Epoch, schedule: Schedule) -> None:
        self.kept += epoch.kept
        self.read += epoch.tokens
        self.jobs += len(epoch.results)
        schedule.done += 1
        model = self.model
        model.embedding.unfinished_run = asdict(schedule)  # until the documents are pooled too
        model.epoch_losses.append(epoch.loss / max(epoch.pairs, 1))
        model.running_training_loss += epoch.loss
        model.min_alpha_yet_reached = epoch.last_alpha
