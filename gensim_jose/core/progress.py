"""Progress bars."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator


def is_shown(progress: bool | None) -> bool:
    if progress is not None:
        return bool(progress)
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextlib.contextmanager
def bar(
    progress: bool | None, title: str, total: int, unit: str
) -> Iterator[Callable[[int], object]]:
    """Yield the function that advances a bar, or that does nothing if no bar is shown."""
    if not is_shown(progress):
        yield lambda amount: None
        return
    from tqdm.auto import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the run

    with Bar(total=total, desc=title, unit=unit, unit_scale=True) as shown:
        yield shown.update
