"""The public face of search."""

from __future__ import annotations

import contextlib
import functools
import itertools
import logging
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np

from gensim_jose.core import arguments
from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.display import no_warnings
from gensim_jose.corpus import sources
from gensim_jose.corpus.originals import ReadOnceError, text_of
from gensim_jose.corpus.readers import Reading
from gensim_jose.plugin.interface import Inferrer, JoSE, Removal, as_records, match
from gensim_jose.search import filters, searcher, stored, views
from gensim_jose.search.entries import Entries
from gensim_jose.search.keywords import Keywords
from gensim_jose.search.query import Query, parse
from gensim_jose.search.vocabulary import stop_words_of
from gensim_jose.storage.locations import Location, TransportParams

logger = logging.getLogger(__name__)

Hits = list[tuple[Any, float]]

_QUERIES_AT_ONCE = 32


def _texts_at(documents: Iterable[Any], places: Indices) -> Iterator[str]:
    """Read the documents again, for what their tokens do not show, such as "C++"."""
    is_wanted = np.zeros(places.max(initial=-1) + 1, bool)
    is_wanted[places] = True
    texts: list[str] = []
    with no_warnings(), contextlib.suppress(ReadOnceError):  # a pipe is indexed by its tokens
        originals = sources.resolve(documents, None, Reading.checked(None)).originals()
        texts = list(map(text_of, itertools.compress(originals, is_wanted.tolist())))
    return itertools.chain(texts, [""] * (len(places) - len(texts)))


class SearchIndex:
    """Finds documents by their meaning and their keywords together.

    The index holds its documents' word counts, but not their text. Their vectors and kept columns
    are the model's, and a document that the model removes leaves the index too. Threads may
    share it, and take turns.

    Parameters
    ----------
    model : JoSE
        It splits the queries, and gives them their vectors.
    documents : iterable or TableCorpus
        As for ``JoSE``. Those that the model does not have are inferred.
    language : str, optional
        For stems and stop words, such as ``"english"``. Without it, the starts of words stand in
        for stems, which suits any language.

    Examples
    --------
    >>> index = SearchIndex(model, documents, language="english")  # doctest: +SKIP
    >>> index.search("shuttle launch", topn=3)  # doctest: +SKIP
    """

    def __init__(self, model: JoSE, documents: Iterable[Any], language: str | None = None) -> None:
        if not isinstance(model, JoSE) or not len(model.wv):
            raise TypeError("the first argument must be a trained JoSE model")
        keywords = Keywords(language, stop_words_of(language))
        self._start(model, Entries(model.vector_size, model.space, keywords))
        self.add(documents)

    def _start(self, model: JoSE, entries: Entries) -> None:
        self._model, self.entries, self._lock = model, entries, threading.RLock()
        self._inferrer = Inferrer(model)

    def _current(self) -> Entries:
        self.entries.follow(self._model)
        return self.entries

    def __len__(self) -> int:
        with self._lock:
            return len(self._current())

    def __reduce__(self) -> Any:
        raise TypeError("a SearchIndex is not pickled; use save and load")

    # Changes

    def add(self, documents: Iterable[Any]) -> list[Hashable]:
        """Add documents, or none if a tag is taken.

        Parameters
        ----------
        documents : iterable or TableCorpus
            Untagged ones get the tags that the model gave them, if it has them, or new numbers.
            Those that were removed from the model stay out.

        Returns
        -------
        list
            Their tags.
        """
        with self._lock:
            self._current()
            documents = list(documents) if isinstance(documents, Iterator) else documents
            found = match(self._model, documents)
            return self.entries.add(self._model, found, functools.partial(_texts_at, documents))

    def remove(self, tags: Iterable[Hashable] | str | int) -> None:
        """Remove documents, or none if a tag is unknown. The model keeps them."""
        with self._lock:
            entries = self._current()
            is_kept = np.ones(len(entries), bool)
            for tag in arguments.one_or_many(tags):
                if isinstance(tag, (bool, np.bool_)) or (entry := entries.entry_of(tag)) < 0:
                    raise KeyError(f"no document has the tag {tag!r}, and nothing was removed")
                is_kept[entry] = False
            entries.keep(is_kept)

    # Searching

    def _understood(self, queries: list[Any]) -> tuple[list[Query], Floats]:
        model = self._model
        if not self._inferrer.is_current():
            self._inferrer = Inferrer(model)
        parsed = [parse(query, model.tokenizer, model.wv.key_to_index) for query in queries]
        return parsed, np.array([self._inferrer.one(query.tokens) for query in parsed])

    def _search(self, queries: list[Any], topn: int, allowed: Mask | None) -> list[Hits]:
        (parsed, meanings), entries, results = self._understood(queries), self.entries, []
        for given, query, meaning, cosines in strict_zip(
            queries, parsed, meanings, entries.cosines(meanings)
        ):
            similar = cosines if meaning.any() else None
            rows, scores, found = searcher.find(entries, query, similar, allowed, topn)
            if found is None and similar is None:
                searcher.warn_of_unknown_query(given)
            results.append(list(strict_zip(map(entries.tag, rows.tolist()), scores.tolist())))
        return results

    def hits_in_collection(
        self, query: str, topn: int, where: Mapping[str, Any] | None
    ) -> list[dict[str, Any]]:
        """For this package's own use: search with the help of the model's stored texts."""
        with self._lock:
            entries, ((parsed,), (meaning,)) = self._current(), self._understood([query])
            if "texts" not in entries.cache:
                entries.cache["texts"] = views.texts_of(entries, self._model)
            return searcher.hits(entries, entries.cache["texts"], parsed, meaning, where, topn)

    def search(self, query: Any, topn: int = 10, *, where: Mapping[str, Any] | None = None) -> Any:
        """Find the documents that best answer a query, or each of several.

        Parameters
        ----------
        query : str, or a list of queries
            In a list, each may be a string or a list of tokens.
        topn : int
        where : dict, optional
            From a kept column to the value that it must have, a list of such values, or a
            function that tells whether a value will do. Dates compare with dates, and with text.

        Returns
        -------
        list of (tag, float), or one such list for each query
            The best first. Scores are at most 1, and compare only within one query. A query
            with no known word gets an empty list, and a warning says so.
        """
        count, queries = arguments.integer("topn", topn, 0), arguments.one_or_many(query)
        with self._lock:
            entries = self._current()
            allowed = filters.allowed(entries, where) if where else None
            results = []
            for start in range(0, len(queries), _QUERIES_AT_ONCE):
                results += self._search(queries[start : start + _QUERIES_AT_ONCE], count, allowed)
        is_one = isinstance(query, str) or not isinstance(query, Iterable)
        return results[0] if is_one else results

    def records(self, results: Iterable[Any]) -> list[dict[str, Any]]:
        """Look up the kept columns of some hits, as ``JoSE.records`` does."""
        with self._lock:
            return as_records(arguments.one_or_many(results), self._current().kept_values)

    # Storage

    def save(self, path: Location, *, transport_params: TransportParams = None) -> None:
        """Write the index with its documents' word counts, but without the model.

        An old file is replaced whole or not at all.
        """
        with self._lock:
            stored.write(self._current(), path, transport_params)

    @classmethod
    def load(
        cls, path: Location, model: JoSE, *, transport_params: TransportParams = None
    ) -> SearchIndex:
        """Read a saved index. The file is plain data, and can run no code.

        Parameters
        ----------
        path : str or os.PathLike
        model : JoSE or Collection
            The one that it was made with. Another is refused. For an index that the command
            ``index`` wrote, it must have been loaded from its collection's file.
        transport_params : dict, optional
            Passed to smart_open.

        Returns
        -------
        SearchIndex
        """
        model = cast("JoSE", getattr(model, "model", model))
        return cls.of_entries(model, stored.read(path, model, transport_params))

    @classmethod
    def of_entries(cls, model: JoSE, entries: Entries) -> SearchIndex:
        """For this package's own use."""
        index = cls.__new__(cls)
        SearchIndex._start(index, model, entries)
        was_removed = np.isin(entries.hashes, model.dv.removed[:, Removal.TEXT]).sum()
        if (dropped := entries.follow(model)) > was_removed:
            logger.warning(
                "left out %i documents of the index that the model does not have; if they were "
                "added to it, it was not saved afterwards", dropped,
            )  # fmt: skip
        views.fill(entries, model)
        return index
