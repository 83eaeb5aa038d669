"""Optional dependencies."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs(extra: str) -> Iterator[None]:
    """Add the install command to the error of a missing import."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name is None:  # already explained
            raise
        raise ModuleNotFoundError(
            f"this feature needs the module {error.name.partition('.')[0]}. Install it with: "
            f"pip install 'gensim-jose[{extra}]', or in a clone: pip install '.[{extra}]'"
        ) from error
