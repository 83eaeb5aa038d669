"""A fast path for the ``search`` command, which reads a collection's files without gensim.

Importing gensim would take most of the command's time. This module must give the same results as
``Collection.search``, which the command uses for any collection that is not supported here.
"""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments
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
    """A collection's documents, as ``Searchable``, read from the plain data in its model's file."""

    def __init__(self, state: Mapping[str, Any], database: Database, language: str | None) -> None:
        self._embedding, self._dv, self._database = state["embedding"], state["dv"], database
        self._rows = np.flatnonzero(self._dv["serials"] > 0)  # the model's row for each entry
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
        return self._tags.get(row, row)  # an int tag that equals its row is not stored

    def column_names(self) -> list[str]:
        return list(self._dv.get("kept_columns", ()))

    def column(self, name: str) -> NDArray[Any]:
        if name not in self.column_names():
            raise arguments.unknown_column_error(name, self.column_names())
        if name not in self.cache:
            # A column whose name the model reserves is stored with a prefix.
            attributes = self._dv["expandos"]
            key = f"kept {name}" if f"kept {name}" in attributes else name
            self.cache[name] = attributes[key][self._rows]
        return np.asarray(self.cache[name])

    def _pool(self, word_counts: Counter[int]) -> Floats:
        """Pool a query's vector from the counts of its words' rows, as the kernel would."""
        embedding, wv, rows = self._embedding, self._embedding["wv"], list(word_counts)
        table = embedding["table"]["words"] if embedding["table"] else wv["vectors"]
        repeats = np.power([*word_counts.values()], REPEAT_POWER)
        weights = wv["expandos"]["pool_weight"][rows] * repeats
        total = weights @ (table[rows] - embedding["centre"])
        return np.asarray(total / max(np.linalg.norm(total), 1e-9), np.float32)

    def search(self, text: str, count: int, where: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return the `count` best hits for a query, in the form of ``Collection.search``."""
        wv, tokenizer = self._embedding["wv"], self._embedding["tokenizer"]
        row_of_word = dict(zip(wv["keys"], wv["rows_of_keys"].tolist()))
        query, serials = parse(text, tokenizer, row_of_word), self._dv["serials"][self._rows]
        vector = self._pool(
            Counter(row_of_word[token] for token in query.tokens if token in row_of_word)
        )

        def read(entries: Indices) -> list[str]:
            return list(self._database.texts_of_serials(serials[entries]))

        texts = searcher.StoredTexts(
            lambda: contextlib.nullcontext(read), np.ones(len(self), bool), tokenizer
        )
        return searcher.search_collection(self, texts, query, vector, where, count)


def _supports_fast_path(state: Mapping[str, Any], database: Database) -> bool:
    """Return whether the model infers by pooling alone, and the database has all its full texts."""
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
    """Open the collection at `path`, or yield None if it needs the full ``Collection`` class.

    That is so for a model that was renamed, that is in an older format, or whose settings are not
    supported here.
    """
    texts_path = path.with_name(f"{path.name}.texts")
    with windows.open_file(path) as stream, contextlib.ExitStack() as stack:
        is_collection = stream.read(2) == b"PK" and texts_path.is_file()  # "PK" starts a zip file
        if is_collection:
            with windows.open_file(texts_path) as texts_stream:
                is_collection = (
                    kinds.kind_from_first_bytes(texts_stream.read(kinds.START_BYTES)) == kinds.TEXTS
                )
        if not is_collection:
            yield None
            return
        with plain.reporting_damage(str(path), "a JoSE model"):
            state = plain.read_zip(stream, str(path), kinds.MODEL, kinds.MODEL_VERSION, "r")
        database = stack.enter_context(
            contextlib.closing(Database.open(texts_path, str(texts_path)))
        )
        if (
            state["version"] < kinds.MODEL_VERSION
            or not state["dv"]
            or not _supports_fast_path(state, database)
        ):
            yield None
            return
        serials, counts = database.all_word_counts()
        collection = SavedCollection(state, database, language)
        collection.keywords.add(counts)
        yield collection if np.array_equal(serials, database.contents.serials) else None
