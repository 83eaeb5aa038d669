"""Progress bars."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator


def is_shown(progress: bool | None) -> bool:
    """Return whether to show progress. None means: only in a notebook or on a terminal."""
    if progress is not None:
        return bool(progress)
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextlib.contextmanager
def bar(
    progress: bool | None, title: str, total: int, unit: str
) -> Iterator[Callable[[int], object]]:
    """Show a progress bar, and yield a function that advances it by a given amount.

    If ``is_shown(progress)`` is false, there is no bar and the function does nothing.
    """
    if not is_shown(progress):
        yield lambda amount: None
        return
    from tqdm.auto import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the bar

    with Bar(total=total, desc=title, unit=unit, unit_scale=True) as progress_bar:
        yield progress_bar.update
