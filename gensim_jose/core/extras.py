"""Error messages for optional dependencies that are not installed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs(extra: str) -> Iterator[None]:
    """Make a failed import in the ``with`` block say how to install the given extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        # Our own errors have no module name, and already say what to install.
        if error.name is None:
            raise
        raise ModuleNotFoundError(
            f"this feature needs the module {error.name.partition('.')[0]}. Install it with: "
            f"pip install 'gensim-jose[{extra}]', or in a clone: pip install '.[{extra}]'"
        ) from error
