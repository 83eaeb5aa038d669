"""The progress bar."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from gensim_jose.training.schedule import OnProgress, Schedule


def is_shown(progress: bool | None) -> bool:
    if progress is not None:
        return bool(progress)
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def ignore(documents: int, tokens: int) -> None:
    """Take the place of a bar."""


@contextlib.contextmanager
def bar(progress: bool | None, schedule: Schedule, stop: int) -> Iterator[OnProgress]:
    if not is_shown(progress):
        yield ignore
        return
    from tqdm.auto import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the run

    by_words = bool(schedule.total_words)
    total = (schedule.total_words or schedule.total_examples or 0) * (stop - schedule.done)
    unit = " tokens" if by_words else " documents"
    with Bar(total=total, desc="JoSE", unit=unit, unit_scale=True) as shown:
        yield lambda documents, tokens: shown.update(tokens if by_words else documents)
