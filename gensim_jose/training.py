"""A training run: its epochs, learning-rate schedule, callbacks and progress bar."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gensim_jose import arguments, weights
from gensim_jose.workers import Epoch, Trainer

logger = logging.getLogger(__name__)

# A document that keeps fewer tokens than this over a whole run stays near its random start.
_FEW_UPDATES = 10


@dataclass
class Schedule:
    """A run's linear decay, and how far it has come. A model stores it as a dict."""

    alpha: float
    min_alpha: float
    epochs: int
    total_examples: int | None
    total_words: int | None
    done: int = 0

    def alpha_after(self, epochs: int) -> float:
        decayed = self.alpha + (self.min_alpha - self.alpha) * epochs / self.epochs
        return max(decayed, self.min_alpha)

    def continues(self, earlier: Schedule) -> bool:
        """Whether this is a request to go on with an unfinished run, not to start another."""
        sizes = [
            (self.total_examples, earlier.total_examples),
            (self.total_words, earlier.total_words),
        ]
        return (
            (self.alpha, self.min_alpha) == (earlier.alpha, earlier.min_alpha)
            and all(ours == theirs for ours, theirs in sizes if ours and theirs)
            and (self.epochs == earlier.epochs or self.epochs <= earlier.epochs - earlier.done)
        )


def plan(model: Any, wanted: Schedule, afresh: bool) -> tuple[Schedule, int]:
    """Return the schedule to follow, and the epoch at which this call stops."""
    earlier = model._unfinished and Schedule(**model._unfinished)
    if afresh or not earlier or not wanted.continues(earlier):
        return wanted, wanted.epochs
    logger.info("resuming the unfinished run at epoch %i of %i", earlier.done + 1, earlier.epochs)
    earlier.total_examples, earlier.total_words = wanted.total_examples, wanted.total_words
    return earlier, min(earlier.done + wanted.epochs, earlier.epochs)


def shows_progress(model: Any) -> bool:
    if model.progress is not None:
        return bool(model.progress)
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextlib.contextmanager
def progress_bar(model: Any, schedule: Schedule, stop: int) -> Iterator[Callable[[int, int], None]]:
    if not shows_progress(model):
        yield lambda documents, tokens: None
        return
    from tqdm.auto import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the run

    by_words = bool(schedule.total_words)
    total = (schedule.total_words or schedule.total_examples or 0) * (stop - schedule.done)
    unit = " tokens" if by_words else " documents"
    with Bar(total=total, desc="JoSE", unit=unit, unit_scale=True) as bar:
        yield lambda documents, tokens: bar.update(tokens if by_words else documents)


def _warn_if_starved(model: Any, epochs: int) -> None:
    lengths = weights.tag_lengths(model)
    updates = float(lengths.mean()) * model._tables.kept_fraction * epochs if len(lengths) else None
    if updates is not None and updates < _FEW_UPDATES and not model.train_count:
        logger.warning(
            "with sample=%g and %i epochs a document gets about %.1f updates, too few to learn "
            "from. Raise epochs, or keep more tokens with a larger sample or sample=0.",
            model.sample,
            epochs,
            updates,
        )


def _notify(model: Any, callbacks: Sequence[Any], event: str) -> None:
    for callback in callbacks:
        getattr(callback, event)(model)


def run(
    model: Any, trainer: Trainer, schedule: Schedule, stop: int, callbacks: Sequence[Any]
) -> tuple[int, int]:
    """Train until epoch `stop`. Returns the tokens trained on, and the tokens read."""
    model.alpha, model.min_alpha = schedule.alpha, schedule.min_alpha
    model.epochs = schedule.epochs
    if schedule.alpha_after(schedule.done) > model.min_alpha_yet_reached and not schedule.done:
        logger.warning("Effective 'alpha' higher than previous training cycles")
    _warn_if_starved(model, schedule.epochs)
    model.add_lifecycle_event("train", msg=f"training {model} on {len(model.wv)} words")
    model.running_training_loss = 0.0
    model.stop_training = False
    kept = read = jobs = 0
    finished = True
    started = time.perf_counter()
    _notify(model, callbacks, "on_train_begin")
    with progress_bar(model, schedule, stop) as on_progress:
        while schedule.done < stop and not model.stop_training:
            model._unfinished = asdict(schedule)
            _notify(model, callbacks, "on_epoch_begin")
            if callbacks:  # they may have changed anything
                vars(model).update(arguments.checked_settings(model, arguments.TRAINING_SETTINGS))
                vars(schedule).update(arguments.checked_settings(model, ("alpha", "min_alpha")))
                weights.prepare_for_training(model)
            epoch = Epoch(
                schedule.done,
                schedule.alpha_after(schedule.done),
                schedule.alpha_after(schedule.done + 1),
                np.random.default_rng([model.seed, 3, len(model.epoch_losses)]),
                schedule.total_examples,
                schedule.total_words,
                on_progress,
            )
            trainer.train(epoch)
            # Before the last callback, so that a checkpoint of the last epoch is complete.
            finished = schedule.done + 1 == stop
            if finished and model.refine:
                trainer.finish()
            epoch_kept, loss, pairs = epoch.totals()
            kept, read, jobs = kept + epoch_kept, read + epoch.tokens, jobs + len(epoch.results)
            schedule.done += 1
            model._unfinished = asdict(schedule) if schedule.done < schedule.epochs else None
            model.epoch_losses.append(loss / max(pairs, 1))
            model.running_training_loss += loss
            model.min_alpha_yet_reached = epoch.last_alpha
            _notify(model, callbacks, "on_epoch_end")
    if not finished and model.refine:
        weights.prepare_for_training(model)
        trainer.finish()
    if read and not kept:
        logger.warning("no token was trained on: none is in the vocabulary, or sample dropped all")
    model._log_train_end(read, kept, time.perf_counter() - started + 1e-9, jobs)
    model.train_count += 1
    _notify(model, callbacks, "on_train_end")
    return kept, read
