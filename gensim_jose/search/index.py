"""The search index: its documents' vectors, keywords and kept columns."""

from __future__ import annotations

import logging
import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT, tokenizer_named
from gensim_jose.jose import JoSE
from gensim_jose.matching import Matched, match
from gensim_jose.model import columns, positions
from gensim_jose.model import documents as store
from gensim_jose.model.keyed_vectors import Vectors, lengths_of
from gensim_jose.model.space import Space
from gensim_jose.search import ranking
from gensim_jose.search.filters import Filters
from gensim_jose.search.keywords import Keywords, stop_words_of
from gensim_jose.storage import plain
from gensim_jose.storage.locations import Location, TransportParams

logger = logging.getLogger(__name__)

Hits = list[tuple[Any, float]]

_KIND = "a search index"
FORMAT_VERSION = 1
_QUERIES_AT_ONCE = 32
# An attribute of the documents: the first number of each one's vector in the model, or NaN if the
# model lacks it. One that is removed there, and then replaced under its tag, has another.
_MARK = "\0mark"


class SearchIndex:
    """Finds documents by their meaning and their keywords together.

    The index holds a copy of its documents' vectors and kept columns, but not their text. It
    never changes the model. Threads may share it, and take turns.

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
        self._start(model, Space.of(model.wv), Keywords(language, stop_words_of(language)))
        self._append(match(model, documents))

    def _start(self, model: JoSE, space: Space, keywords: Keywords) -> None:
        self._model, self._space, self._keywords = model, space, keywords
        self._dv = Vectors(model.vector_size)
        self._dv.vectors_lockf = np.ones(1, np.float32)
        self._model_tags: object = None
        self._next_position = 0
        self._previews: dict[Hashable, str] = {}  # the command line's
        self._filters = Filters(self._dv)
        self._lock = threading.RLock()

    def __len__(self) -> int:
        with self._lock:
            self._follow_model()
            return len(self._dv)

    def __reduce__(self) -> Any:
        raise TypeError("a SearchIndex is not pickled; use save and load")

    def _follow_model(self) -> None:
        """Refuse a model that has moved, and drop the documents that it has removed."""
        if not self._space.is_that_of(self._model.wv):
            raise ValueError(
                "this index belongs to another model, or to this one before it was trained again: "
                "its vectors lie in another space. Make the index anew."
            )
        dv = self._model.dv
        if self._model_tags is not dv.index_to_key and len(self._dv):  # a removal replaces the list
            marks = self._dv.expandos[_MARK]
            ours = np.flatnonzero(~np.isnan(marks))
            tags = [self._dv.index_to_key[row] for row in ours]
            theirs = store.rows_of_names(dv, tags)
            self._remove(ours[self._marks(theirs) != marks[ours]].tolist())
        self._model_tags = dv.index_to_key

    def _marks(self, rows: Indices) -> Floats:
        marks = np.full(len(rows), np.nan, np.float32)
        marks[rows >= 0] = self._model.dv.vectors[rows[rows >= 0], 0]
        return marks

    # Changes

    def _append(self, found: Matched) -> None:
        dv, model = self._dv, self._model
        repeated = [
            tag for tag, count in Counter(found.tags).items() if count > 1 or dv.row_of(tag) >= 0
        ]
        if repeated:
            raise ValueError(
                f"the index would have the tag {repeated[0]!r} twice, and nothing was added. Give "
                "each document a tag of its own; to replace one, remove it first."
            )
        if not found.tags:
            return
        vectors = found.vectors
        vectors /= lengths_of(vectors)[:, None]
        self._keywords.add(found.counts(), found.words)
        rows = len(dv) + np.arange(len(found.tags))
        store.append(dv, found.tags, store.Facts.unread(len(rows)), vectors)
        is_in_model = found.rows >= 0
        earlier = dv.expandos.get(_MARK, np.empty(0, np.float32))[: rows[0]]
        dv.expandos[_MARK] = np.concatenate([earlier, self._marks(found.rows)])
        self._previews.update(zip(found.tags, found.notes.previews or ()))
        names = model.dv.kept_columns
        kept = {name: columns.column(model.dv, name)[found.rows[is_in_model]] for name in names}
        columns.store(dv, rows[is_in_model], kept)
        columns.store(dv, rows, found.notes.columns)
        numbers = (tag + 1 for tag in found.tags if type(tag) is int)
        self._next_position = max(self._next_position, max(numbers, default=0))
        self._filters = Filters(self._dv)

    def add(self, documents: Iterable[Any]) -> list[Hashable]:
        """Add documents, or none if a tag is taken. The next search indexes the keywords anew.

        Parameters
        ----------
        documents : iterable or TableCorpus
            Untagged ones get the tags that the model gave them, if it has them, or new numbers.

        Returns
        -------
        list
            Their tags.
        """
        with self._lock:
            self._follow_model()
            first_new = max(self._next_position, positions.next_free(self._model._embedding))
            found = match(self._model, documents, first_new)
            self._append(found)
            return found.tags

    def _remove(self, rows: Sequence[int]) -> None:
        if len(rows):
            for row in rows:
                self._previews.pop(self._dv.index_to_key[row], None)
            self._keywords.remove(np.array(rows))
            store.remove(self._dv, np.array(rows))
            self._filters = Filters(self._dv)

    def remove(self, tags: Iterable[Hashable] | str | int) -> None:
        """Remove documents, or none if a tag is unknown. The model keeps them."""
        with self._lock:
            self._remove(store.rows_to_remove(self._dv, arguments.one_or_many(tags)))

    # Searching

    def _tokens(self, query: Any) -> list[Any]:
        if is_missing(query):
            return []
        if not isinstance(query, str):
            if isinstance(query, bytes) or not isinstance(query, Iterable):
                raise TypeError(f"a query is a string or a list of tokens, not {query!r}")
            return list(query)
        model, split = self._model, tokenizer_named(FOR_RAW_TEXT)
        if model.tokenizer != "spaces":
            return model.tokenize(query)
        # A model of tokens may have "launch" where a person types "Launch?".
        known = model.wv.key_to_index
        return [
            word
            for piece in query.split()
            for word in ([piece] if piece in known else split(piece))
        ]

    def _search(
        self, queries: list[Any], topn: int, allowed: NDArray[np.bool_] | None
    ) -> list[Hits]:
        tokens, vectors = [self._tokens(query) for query in queries], self._dv.vectors
        inferrer = self._model._inferrer(None, None, None)
        meanings: Floats = np.array([inferrer.one(words) for words in tokens])
        results = []
        for query, words, meaning, cosines in strict_zip(
            queries, tokens, meanings, meanings @ vectors.T
        ):
            keywords = self._keywords.find(words)
            if keywords is None and not meaning.any():
                logger.warning(
                    "the query %.80r finds nothing: no word of it is in any document, or known to "
                    "the model", query,
                )  # fmt: skip
            similar = cosines if meaning.any() else None
            rows, scores = ranking.rank(vectors, similar, keywords, allowed, topn)
            results.append(
                [
                    (self._dv.index_to_key[r], s)
                    for r, s in strict_zip(rows.tolist(), scores.tolist())
                ]
            )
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
            function that tells whether a value will do.

        Returns
        -------
        list of (tag, float), or one such list for each query
            The best first. Scores are at most 1, and compare only within one query. A query
            with no known word gets an empty list, and a warning says so.
        """
        count, queries = arguments.integer("topn", topn, 0), arguments.one_or_many(query)
        with self._lock:
            self._follow_model()
            allowed = self._filters.allowed(where) if where else None
            results = []
            for start in range(0, len(queries), _QUERIES_AT_ONCE):
                results += self._search(queries[start : start + _QUERIES_AT_ONCE], count, allowed)
        is_one = isinstance(query, str) or not isinstance(query, Iterable)
        return results[0] if is_one else results

    def records(self, results: Iterable[Any]) -> list[dict[str, Any]]:
        """Look up the kept columns of some hits, as ``JoSE.records`` does."""
        with self._lock:
            return columns.records(self._dv, arguments.one_or_many(results))

    # Storage

    def save(self, path: Location, *, transport_params: TransportParams = None) -> None:
        """Write the index, without the model. An old file is replaced whole or not at all."""
        with self._lock:
            self._follow_model()
            dv = self._dv
            content, arrays = self._keywords.as_plain()
            content |= {
                "space": self._space,
                "tags": dv.index_to_key,
                "previews": list(self._previews.items()),
                "next_position": self._next_position,
                "columns": {name: columns.column(dv, name) for name in dv.kept_columns},
            }
            arrays |= {
                "vectors": dv.vectors,
                "marks": dv.expandos.get(_MARK, np.empty(0, np.float32)),
            }
            plain.write_arrays(path, _KIND, FORMAT_VERSION, content, arrays, transport_params)

    @classmethod
    def load(
        cls, path: Location, model: JoSE, *, transport_params: TransportParams = None
    ) -> SearchIndex:
        """Read a saved index. The file is plain data, and can run no code.

        Parameters
        ----------
        path : str or os.PathLike
        model : JoSE
            The one that it was made with. Another is refused.
        transport_params : dict, optional
            Passed to smart_open.

        Returns
        -------
        SearchIndex
        """
        index = cls.__new__(cls)
        with plain.reading_arrays(path, _KIND, FORMAT_VERSION, transport_params) as content:
            tags = [plain.as_key(tag) for tag in content["tags"]]
            space = Space.from_plain(content["space"])
            index._start(model, space, Keywords.from_plain(content, len(tags)))
            dv, index._next_position = index._dv, content["next_position"]
            vectors = content["vectors"].reshape(len(tags), space.vectors.shape[1])
            store.append(dv, tags, store.Facts.unread(len(tags)), vectors)
            dv.expandos[_MARK] = content["marks"]
            index._previews = {plain.as_key(tag): text for tag, text in content["previews"]}
            columns.store(dv, np.arange(len(tags)), content["columns"])
        index._follow_model()
        if dropped := len(tags) - len(dv):
            logger.warning(
                "left out %i documents of the index that the model no longer has; if they were "
                "added to it, it was not saved afterwards", dropped,
            )  # fmt: skip
        return index
