"""A sentence-transformers model whose vectors are kept on disk, since it takes hours."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@functools.cache
def load(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name)


class Cached:
    def __init__(self, cache: Path, name: str = MINILM) -> None:
        cache.mkdir(exist_ok=True)
        self.name, self.file = name, cache / f"{name.rpartition('/')[2]}.sqlite"

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        keys = [hashlib.sha256(text.encode()).digest() for text in texts]
        with contextlib.closing(sqlite3.connect(self.file, timeout=600)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, data BLOB)")

            def stored(key: bytes) -> Any:
                return database.execute("SELECT data FROM vectors WHERE key = ?", [key]).fetchall()

            if new := {key: text for key, text in zip(keys, texts, strict=True) if not stored(key)}:
                vectors = load(self.name).encode(list(new.values()), batch_size=16)
                rows = zip(new, map(np.ndarray.tobytes, vectors), strict=True)
                database.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
            return np.array([np.frombuffer(stored(key)[0][0], np.float32) for key in keys])
