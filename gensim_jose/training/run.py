"""One call to ``train``: its epochs, its callbacks and the record that it leaves."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from gensim_jose.core import arguments
from gensim_jose.core.compat import strict_zip
from gensim_jose.model import documents, tagging, vocabulary
from gensim_jose.model.embedding import Embedding
from gensim_jose.model.history import History
from gensim_jose.model.settings import Settings, TrainingSettings
from gensim_jose.training import progress
from gensim_jose.training.backend import Backend
from gensim_jose.training.feed import AnyFeed
from gensim_jose.training.finish import finish
from gensim_jose.training.schedule import Epoch, Schedule

logger = logging.getLogger(__name__)

# A document that keeps fewer tokens than this over a whole run stays near its random start.
_FEW_UPDATES = 10

# A user's callback, called with the name of an event.
Listener = Callable[[str], None]


def measure_corpus(
    feed: AnyFeed, wanted: Schedule, embedding: Embedding, settings: Settings
) -> None:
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
    feed.expected_size = wanted.total_examples or None, wanted.total_words or None
    needs_tags = embedding.keeps_documents and not len(embedding.dv)
    if not needs_tags and (wanted.total_examples or wanted.total_words):
        return
    census = feed.census()
    wanted.total_examples, wanted.total_words = feed.expected_size = census.documents, census.tokens
    if needs_tags:  # as after build_vocab_from_freq
        with embedding.all_or_nothing(update=True):
            tagging.add_tags(embedding, census.tags)
            if settings.pooling == "concentration":  # word counts alone could not tell
                embedding.mean_length = census.tokens / max(census.documents, 1)
            vocabulary.add_missing_rows(embedding, settings)


@dataclass
class Run:
    embedding: Embedding
    history: History
    backend: Backend
    read_settings: Callable[[], TrainingSettings]
    listeners: Sequence[Listener]
    kept: int = 0  # tokens trained on, after subsampling
    read: int = 0
    jobs: int = 0

    def notify(self, event: str) -> None:
        for listener in self.listeners:
            listener(event)

    def train(self, schedule: Schedule, stop: int) -> None:
        """Train until epoch `stop`, or until a callback ends the run."""
        history, settings = self.history, self.read_settings()
        self._begin(schedule, settings)
        self.notify("on_train_begin")
        is_finished = True
        with progress.bar(self.read_settings().progress, schedule, stop) as on_progress:
            while schedule.done < stop and not history.stop_training:
                history.unfinished = asdict(schedule)
                self.notify("on_epoch_begin")
                if self.listeners:
                    settings = self._take_up_changes()
                    rates = arguments.checked(alpha=history.alpha, min_alpha=history.min_alpha)
                    schedule.alpha, schedule.min_alpha = rates.values()
                seed = [settings.seed, 3, len(history.epoch_losses)]
                epoch = schedule.next_epoch(seed, on_progress)
                try:
                    self.backend.train(epoch, settings)
                finally:
                    self.backend.sync(settings)
                # Before the last callback, so that a checkpoint of the last epoch is complete.
                is_finished = schedule.done + 1 == stop
                if is_finished:
                    finish(self.backend, self.embedding, settings, epoch.tokens)
                self._record(epoch, schedule)
                self.notify("on_epoch_end")
        if not is_finished:
            finish(self.backend, self.embedding, self._take_up_changes(), epoch.tokens)
        if self.read and not self.kept:
            logger.warning(
                "no token was trained on: none is in the vocabulary, or sample dropped all"
            )

    def _begin(self, schedule: Schedule, settings: Settings) -> None:
        history = self.history
        history.alpha, history.min_alpha = schedule.alpha, schedule.min_alpha
        history.epochs = schedule.epochs
        history.running_training_loss = 0.0
        history.stop_training = False
        if not schedule.done and schedule.alpha_after(0) > history.min_alpha_yet_reached:
            logger.warning("Effective 'alpha' higher than previous training cycles")
        if len(self.embedding.dv) and not history.train_count:
            self._warn_if_starved(schedule.epochs, settings)

    def _warn_if_starved(self, epochs: int, settings: Settings) -> None:
        length = float(documents.lengths(self.embedding.dv).mean())
        updates = length * self.embedding.current_tables(settings).kept_fraction * epochs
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
        settings = self.read_settings()
        self.embedding.prepare_for_training(settings)
        return settings

    def _record(self, epoch: Epoch, schedule: Schedule) -> None:
        self.kept += epoch.kept
        self.read += epoch.tokens
        self.jobs += len(epoch.results)
        schedule.done += 1
        history = self.history
        history.unfinished = asdict(schedule) if schedule.done < schedule.epochs else None
        history.epoch_losses.append(epoch.loss / max(epoch.pairs, 1))
        history.running_training_loss += epoch.loss
        history.min_alpha_yet_reached = epoch.last_alpha
