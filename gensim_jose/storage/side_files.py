"""Which side files a stored model names, read from its pickle without running it."""

from __future__ import annotations

import os
import pickletools
import re
from pathlib import Path

from gensim_jose.storage import windows

# The last attribute of every stored model: each array's name, with the ending of its file.
ATTRIBUTE = "_side_files"
ENDING = re.compile(r"\.[0-9a-f]{8}-[^/\\]+\.npy")

_FIRST_NAME = b"gensim_jose.persistence"
_TAIL_BYTES = 1 << 20


def ending_of(token: str, array: str) -> str:
    return f".{token}-{array}.npy"


def named_by(path: Path) -> set[str]:
    """Return the endings of a model's side files. Any other file, or none, names none."""
    try:
        with windows.open_to_read(path) as stream:
            if _FIRST_NAME not in stream.read(64):
                return set()
            stream.seek(max(stream.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            _, found, rest = stream.read().rpartition(ATTRIBUTE.encode())
        texts = [str(argument) for _, argument, _ in pickletools.genops(rest)] if found else []
    except (FileNotFoundError, ValueError):
        return set()
    return set(filter(ENDING.fullmatch, texts))
