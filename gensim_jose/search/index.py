"""``SearchIndex``, the public interface to search."""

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
from gensim_jose.core.display import suppress_warnings
from gensim_jose.corpus import sources
from gensim_jose.corpus.originals import ReadOnceError, text_of
from gensim_jose.corpus.readers import ReadOptions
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


def _texts_at(documents: Iterable[Any], positions: Indices) -> Iterator[str]:
    """Read the original texts at `positions`, to index forms that tokens lose, such as "C++"."""
    is_wanted = np.zeros(positions.max(initial=-1) + 1, bool)
    is_wanted[positions] = True
    texts: list[str] = []
    # A pipe cannot be read again, so only its tokens are indexed.
    with suppress_warnings(), contextlib.suppress(ReadOnceError):
        originals = sources.resolve(documents, None, ReadOptions.checked(None)).originals()
        texts = list(map(text_of, itertools.compress(originals, is_wanted.tolist())))
    return itertools.chain(texts, [""] * (len(positions) - len(texts)))


class SearchIndex:
    """An index that finds documents by their meaning and their keywords together.

    The index stores its documents' word counts, but not their texts. It reads their vectors and
    kept columns from the model, and a document that is removed from the model leaves the index too.
    Threads may share an index, but their calls run one at a time.

    Parameters
    ----------
    model : JoSE
        The model that tokenizes the queries and gives their vectors.
    documents : iterable or TableCorpus
        The documents to index, in any form that ``JoSE`` accepts. For a document that is not in the
        model, the index infers and stores a vector.
    language : str, optional
        The language for stemming and stop words, such as ``"english"``. Without it, the first
        letters of a word serve as its stem, which works for any language.

    Examples
    --------
    >>> index = SearchIndex(model, documents, language="english")  # doctest: +SKIP
    >>> index.search("shuttle launch", topn=3)  # doctest: +SKIP
    """

    def __init__(self, model: JoSE, documents: Iterable[Any], language: str | None = None) -> None:
        if not isinstance(model, JoSE) or not len(model.wv):
            raise TypeError("the first argument must be a trained JoSE model")
        keywords = Keywords(language, stop_words_of(language))
        self._initialise(model, Entries(model.vector_size, model.space, keywords))
        self.add(documents)

    def _initialise(self, model: JoSE, entries: Entries, collection: Any = None) -> None:
        self._collection = collection  # A collection has a new model object after each change.
        self._model, self.entries, self._lock = model, entries, threading.RLock()
        self._inferrer = Inferrer(model)

    def _current_entries(self) -> Entries:
        """Return the entries, updated for any change in the model."""
        if self._collection is not None and (model := self._collection.model) is not self._model:
            self._model, self._inferrer = model, Inferrer(model)
        self.entries.follow(self._model)
        return self.entries

    def __len__(self) -> int:
        with self._lock:
            return len(self._current_entries())

    def __reduce__(self) -> Any:
        raise TypeError("a SearchIndex cannot be pickled; use save and load")

    # Changes

    def add(self, documents: Iterable[Any]) -> list[Hashable]:
        """Add documents to the index. If any of their tags is already in use, nothing is added.

        Parameters
        ----------
        documents : iterable or TableCorpus
            The documents to add. An untagged document gets its tag in the model if the model has
            it, and otherwise a new number. Documents that were removed from the model are skipped.

        Returns
        -------
        list
            The tags of the documents that were added.
        """
        with self._lock:
            self._current_entries()
            documents = list(documents) if isinstance(documents, Iterator) else documents
            matched = match(self._model, documents)
            return self.entries.add(self._model, matched, functools.partial(_texts_at, documents))

    def remove(self, tags: Iterable[Hashable] | str | int) -> None:
        """Remove documents from the index, but not from the model.

        Parameters
        ----------
        tags : tag, or iterable of tags
            The documents to remove. If any tag is unknown, nothing is removed.
        """
        with self._lock:
            entries = self._current_entries()
            is_kept = np.ones(len(entries), bool)
            for tag in arguments.as_item_list(tags):
                if isinstance(tag, (bool, np.bool_)) or (entry := entries.entry_of(tag)) < 0:
                    raise KeyError(f"no document has the tag {tag!r}, and nothing was removed")
                is_kept[entry] = False
            entries.keep(is_kept)

    # Searching

    def _parse_and_encode(self, queries: list[Any]) -> tuple[list[Query], Floats]:
        """Return the parsed queries, and a vector for each, which is zero if no word is known."""
        model = self._model
        if not self._inferrer.is_current():
            self._inferrer = Inferrer(model)
        parsed = [parse(query, model.tokenizer, model.wv.key_to_index) for query in queries]
        return parsed, np.array([self._inferrer.infer_one(query.tokens) for query in parsed])

    def _search_batch(self, queries: list[Any], topn: int, allowed: Mask | None) -> list[Hits]:
        """Search for several queries, with a single matrix product for all their similarities."""
        parsed_queries, vectors = self._parse_and_encode(queries)
        entries, results = self.entries, []
        for query, parsed, vector, cosines in strict_zip(
            queries, parsed_queries, vectors, entries.cosines(vectors)
        ):
            has_vector = vector.any()
            rows, scores, keyword_result = searcher.find(
                entries, parsed, cosines if has_vector else None, allowed, topn
            )
            if keyword_result is None and not has_vector:
                searcher.warn_of_unknown_query(query)
            results.append(list(strict_zip(map(entries.tag, rows.tolist()), scores.tolist())))
        return results

    def hits_in_collection(
        self, query: str, topn: int, where: Mapping[str, Any] | None
    ) -> list[dict[str, Any]]:
        """Search for ``Collection.search``, using the stored texts for phrases and snippets.

        :meta private:
        """
        with self._lock:
            entries = self._current_entries()
            (parsed,), (vector,) = self._parse_and_encode([query])
            if "texts" not in entries.cache:
                entries.cache["texts"] = views.stored_texts(entries, self._model)
            texts = entries.cache["texts"]
            return searcher.search_collection(entries, texts, parsed, vector, where, topn)

    def search(self, query: Any, topn: int = 10, *, where: Mapping[str, Any] | None = None) -> Any:
        """Find the documents that best match a query, or each of several queries.

        Parameters
        ----------
        query : str, or a list of queries
            The query. In a list of queries, each may be a string or a list of tokens.
        topn : int
            The maximum number of results for each query.
        where : dict, optional
            A filter for each of some kept columns: the value that the column must have, a list of
            allowed values, or a function that takes a value and returns whether it is allowed. The
            function gets dates in a form that can be compared with both dates and strings.

        Returns
        -------
        list of (tag, float), or one such list for each query
            The results and their scores, the best first. Scores are at most 1, and are comparable
            only within one query. A query with no known word gets an empty list, and logs a
            warning.
        """
        count, queries = arguments.integer("topn", topn, 0), arguments.as_item_list(query)
        with self._lock:
            entries = self._current_entries()
            allowed = filters.allowed_entries(entries, where) if where else None
            results = []
            for start in range(0, len(queries), _QUERIES_AT_ONCE):
                results += self._search_batch(
                    queries[start : start + _QUERIES_AT_ONCE], count, allowed
                )
        is_single_query = isinstance(query, str) or not isinstance(query, Iterable)
        return results[0] if is_single_query else results

    def records(self, results: Iterable[Any]) -> list[dict[str, Any]]:
        """Look up the kept columns of some results, as ``JoSE.records`` does.

        Parameters
        ----------
        results : iterable
            Tags, or the (tag, score) pairs that :meth:`search` returns.

        Returns
        -------
        list of dict
            For each result, its ``tag``, its ``score`` if it has one, and its kept columns.
        """
        with self._lock:
            return as_records(arguments.as_item_list(results), self._current_entries().kept_values)

    # Storage

    def save(self, path: Location, *, transport_params: TransportParams = None) -> None:
        """Save the index with its documents' word counts, but without the model.

        Parameters
        ----------
        path : str or os.PathLike
            A path or a URL. An existing file is replaced atomically.
        transport_params : dict, optional
            Passed to smart_open.
        """
        with self._lock:
            stored.write(self._current_entries(), path, transport_params)

    @classmethod
    def load(
        cls, path: Location, model: JoSE, *, transport_params: TransportParams = None
    ) -> SearchIndex:
        """Load a saved index. The file is plain data, so loading it cannot run code.

        Parameters
        ----------
        path : str or os.PathLike
            A path or a URL.
        model : JoSE or Collection
            The model that the index was made with. Any other model raises ``ValueError``. An index
            from the ``index`` command reads the collection's database, so the model must have been
            loaded from the collection's file.
        transport_params : dict, optional
            Passed to smart_open.

        Returns
        -------
        SearchIndex
        """
        collection = None if isinstance(model, JoSE) else model
        model = cast("JoSE", getattr(model, "model", model))
        return cls.from_entries(model, stored.read(path, model, transport_params), collection)

    @classmethod
    def from_entries(cls, model: JoSE, entries: Entries, collection: Any = None) -> SearchIndex:
        """Make an index from existing entries. This is internal.

        :meta private:
        """
        index = cls.__new__(cls)
        SearchIndex._initialise(index, model, entries, collection)
        n_removed = np.isin(entries.hashes, model.dv.removed[:, Removal.TEXT]).sum()
        if (n_dropped := entries.follow(model)) > n_removed:
            logger.warning(
                "left out %i documents of the index that the model does not have; if they were "
                "added to the model, it was not saved afterwards",
                n_dropped,
            )
        views.fill(entries, model)
        return index
