"""The public face of search."""

from __future__ import annotations

import logging
import threading
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, cast

import numpy as np

from gensim_jose.core import arguments
from gensim_jose.core.batch import Floats, Mask
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tokenizers import FOR_UNKNOWN_SPLITTING, tokenizer_named
from gensim_jose.inference import Inferrer
from gensim_jose.jose import JoSE
from gensim_jose.matching import match
from gensim_jose.model.document_rows import Removal, as_records
from gensim_jose.search import filters, ranking, stored, views
from gensim_jose.search.entries import Entries
from gensim_jose.search.keywords import Keywords, stop_words_of
from gensim_jose.storage.locations import Location, TransportParams

logger = logging.getLogger(__name__)

Hits = list[tuple[Any, float]]

_QUERIES_AT_ONCE = 32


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
        As for ``JoSE``; read once. Those that the model does not have are inferred.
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
            return self.entries.add(self._model, match(self._model, documents))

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

    def _tokens(self, query: Any) -> list[Any]:
        if is_missing(query):
            return []
        if not isinstance(query, str):
            if isinstance(query, bytes) or not isinstance(query, Iterable):
                raise TypeError(f"a query is a string or a list of tokens, not {query!r}")
            return list(query)
        model, split = self._model, tokenizer_named(FOR_UNKNOWN_SPLITTING)
        if model.tokenizer != "spaces":
            return model.tokenize(query)
        # A model of tokens may have "launch" where a person types "Launch?".
        known = model.wv.key_to_index
        return [
            word
            for piece in query.split()
            for word in ([piece] if piece in known else split(piece))
        ]

    def _search(self, queries: list[Any], topn: int, allowed: Mask | None) -> list[Hits]:
        tokens, entries = [self._tokens(query) for query in queries], self.entries
        if not self._inferrer.is_current():
            self._inferrer = Inferrer(self._model)
        meanings: Floats = np.array([self._inferrer.one(words) for words in tokens])
        results = []
        for query, words, meaning, cosines in strict_zip(
            queries, tokens, meanings, entries.cosines(meanings)
        ):
            keywords = entries.keywords.find(words)
            if keywords is None and not meaning.any():
                logger.warning(
                    "the query %.80r finds nothing: no word of it is in any document, or known to "
                    "the model", query,
                )  # fmt: skip
            similar = cosines if meaning.any() else None
            rows, scores = ranking.rank(entries, similar, keywords, allowed, topn)
            results.append(list(strict_zip(map(entries.tag, rows.tolist()), scores.tolist())))
        return results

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
