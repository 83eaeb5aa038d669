"""Searching a saved collection without gensim, whose import would take most of the time."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.rule import REPEAT_POWER
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import CollectionInfo, Level
from gensim_jose.search import searcher
from gensim_jose.search.keywords import Keywords
from gensim_jose.search.query import parse
from gensim_jose.search.vocabulary import stop_words_of
from gensim_jose.storage import kinds, plain, windows


class SavedCollection:
    """The documents of a model's stored state, which must suit ``_is_usual``."""

    def __init__(self, state: Mapping[str, Any], database: Database, language: str | None) -> None:
        self._embedding, self._dv, self._database = state["embedding"], state["dv"], database
        self._rows = np.flatnonzero(self._dv["serials"] > 0)
        self._vectors = np.asarray(self._dv["vectors"])
        info = CollectionInfo(**self._dv["collection"])
        if language in (None, info.language):
            self.keywords = Keywords(info.language, info.stop_words or stop_words_of(info.language))
        else:
            self.keywords = Keywords(language, stop_words_of(language))
        self.cache: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, entries: Indices) -> Floats:
        return self._vectors[self._rows[entries]]

    def cosines(self, queries: Floats) -> Floats:
        return np.asarray((queries @ self._vectors.T)[:, self._rows])

    @functools.cached_property
    def _tags(self) -> dict[int, Any]:
        return dict(zip(self._dv["rows_of_keys"].tolist(), self._dv["keys"]))

    def tag(self, entry: int) -> Any:
        row = int(self._rows[entry])
        return self._tags.get(row, row)

    def column_names(self) -> list[str]:
        return list(self._dv.get("kept_columns", ()))

    def column(self, name: str) -> NDArray[Any]:
        if name not in self.column_names():
            kept = ", ".join(map(repr, self.column_names())) or "none"
            raise ValueError(
                f"the model keeps no column {name!r}; it has {kept}. Name columns to keep as the "
                "table is read."
            )
        if name not in self.cache:
            stored = self._dv["expandos"]
            self.cache[name] = stored[f"kept {name}" if f"kept {name}" in stored else name][
                self._rows
            ]
        return np.asarray(self.cache[name])

    def _pooled(self, rows: Counter[int]) -> Floats:
        """Pool as the kernel does."""
        embedding, words = self._embedding, self._embedding["wv"]
        table = embedding["table"]["words"] if embedding["table"] else words["vectors"]
        weights = words["expandos"]["pool_weight"][list(rows)] * np.power(
            [*rows.values()], REPEAT_POWER
        )
        total = weights @ (table[list(rows)] - embedding["centre"])
        return np.asarray(total / max(np.linalg.norm(total), 1e-9), np.float32)

    def search(self, text: str, count: int, where: Mapping[str, Any]) -> list[dict[str, Any]]:
        words, tokenizer = self._embedding["wv"], self._embedding["tokenizer"]
        rows = dict(zip(words["keys"], words["rows_of_keys"].tolist()))
        query, serials = parse(text, tokenizer, rows), self._dv["serials"][self._rows]
        meaning = self._pooled(Counter(rows[token] for token in query.tokens if token in rows))

        def read(entries: Indices) -> list[str]:
            return list(self._database.texts_of_serials(serials[entries]))

        texts = searcher.Texts(
            lambda: contextlib.nullcontext(read), np.ones(len(self), bool), tokenizer
        )
        return searcher.hits(self, texts, query, meaning, where, count)


def _is_usual(state: Mapping[str, Any], database: Database) -> bool:
    """Whether the model infers by pooling alone, and the database has all of its whole texts."""
    embedding, dv, settings = state["embedding"], state["dv"], state["attributes"]
    weights = embedding["wv"]["expandos"].get("pool_weight", np.zeros(1))
    is_document, contents = dv["serials"] > 0, database.contents
    return bool(
        settings["refine"]
        and not settings["subwords"]
        and embedding["tokenizer"]
        and len(weights) == len(embedding["wv"]["keys"]) > 0
        and weights.all()
        and (dv.get("collection") or {}).get("id") == database.id
        and is_document.any()
        and not dv["expandos"]["is_label"].any()
        and np.array_equal(contents.serials, dv["serials"][is_document])
        and np.array_equal(contents.hashes, dv["hashes"][is_document])
        and (contents.levels == Level.WHOLE).all()
    )


@contextlib.contextmanager
def opened(path: Path, language: str | None) -> Iterator[SavedCollection | None]:
    """Yield None for a collection that only ``Collection`` can search, such as a renamed one."""
    texts = path.with_name(f"{path.name}.texts")
    with windows.open_file(path) as stream, contextlib.ExitStack() as stack:
        is_stored = stream.read(2) == b"PK" and texts.is_file()
        if is_stored:
            with windows.open_file(texts) as start:
                is_stored = kinds.kind_by_start(start.read(kinds.START_BYTES)) == kinds.TEXTS
        if not is_stored:
            yield None
            return
        with plain.naming_damage(str(path), "a JoSE model"):
            state = plain.read_zip(stream, str(path), kinds.MODEL, kinds.MODEL_VERSION, "r")
        database = stack.enter_context(contextlib.closing(Database.open(texts, str(texts))))
        if (
            state["version"] < kinds.MODEL_VERSION
            or not state["dv"]
            or not _is_usual(state, database)
        ):
            yield None
            return
        serials, counts = database.all_word_counts()
        collection = SavedCollection(state, database, language)
        collection.keywords.add(counts)
        yield collection if np.array_equal(serials, database.contents.serials) else None
