"""Running one parsed query. This module does not import gensim (see ``saved``).

``find`` takes these steps:

1. Score every document by vector similarity and by BM25 (``keywords``).
2. If the query has quoted parts, allow only the documents that contain them.
3. If the texts are stored, find the best documents that contain the whole query as a phrase.
4. Rank the allowed documents (``ranking``).

``search_collection`` also applies the filters, and adds a snippet to each hit.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.display import plain, preview_of
from gensim_jose.corpus.tokenizers import readable
from gensim_jose.search import filters, ranking, spelling
from gensim_jose.search.documents import Searchable
from gensim_jose.search.keywords import KeywordResult
from gensim_jose.search.query import Query
from gensim_jose.search.snippets import Highlighter

logger = logging.getLogger(__name__)

# At most this many texts are read to see whether they contain the whole query as a phrase.
MAX_TEXTS_READ = 2000

# A function that returns the stored texts of some entries.
ReadTexts = Callable[[Indices], list[str]]


class StoredTexts(NamedTuple):
    """Access to a collection's stored texts."""

    opened: Callable[[], AbstractContextManager[ReadTexts]]  # opens the database for one query
    has_full_text: Mask  # False for an entry with only a preview, or with no text
    tokenizer: str


def _entries_with_phrases(
    phrases: list[str],
    candidates: Indices,
    scores: Floats,
    texts: StoredTexts,
    read: ReadTexts,
    count: int,
) -> Iterator[int]:
    """Yield the `candidates` that contain every phrase, in descending order of score.

    The texts are read in batches, until at least `count` entries have been yielded. An entry whose
    full text is not stored cannot be checked, and is accepted.
    """
    candidates = candidates[np.argsort(-scores[candidates], kind="stable")]
    for start in range(0, len(candidates), ranking.N_SMOOTHED):
        if count <= 0:
            return
        batch = candidates[start : start + ranking.N_SMOOTHED]
        for row, text in zip(batch.tolist(), read(batch)):
            folded_text = f" {spelling.folded(readable(text, texts.tokenizer))} "
            if not texts.has_full_text[row] or all(phrase in folded_text for phrase in phrases):
                count -= 1
                yield row


def find(
    documents: Searchable,
    query: Query,
    cosines: Floats | None,
    is_allowed: Mask | None,
    count: int,
    stored: tuple[StoredTexts, ReadTexts] | None = None,
) -> tuple[Indices, Floats, KeywordResult | None]:
    """Return the `count` best entries, their scores, and the keyword matches if there are any.

    `cosines` are the entries' similarities to the query, or None if the query has no vector.
    Without the `stored` texts word order is unknown, so a quoted phrase only requires its words.
    """
    keywords = documents.keywords
    keyword_result = keywords.find(query)
    bm25 = keyword_result.scores if keyword_result else None
    scores = ranking.initial_scores(len(documents), cosines, bm25, is_allowed)
    n_wanted = max(count, ranking.N_SMOOTHED)

    def containing_words_of(parts: list[Query]) -> Indices:
        rows = keywords.containing_all([word for part in parts for word in part.required_words])
        return rows if is_allowed is None else rows[is_allowed[rows]]

    if query.quoted:
        rows = containing_words_of(query.quoted)
        if stored:
            phrases = [part.phrase for part in query.quoted]
            matches = _entries_with_phrases(phrases, rows, scores, *stored, n_wanted)
            rows = np.fromiter(matches, np.int64)
        is_allowed = np.zeros(len(documents), bool)
        is_allowed[rows] = True

    phrase_rows = np.empty(0, np.int64)
    if stored and len(query.words) > 1:
        texts, read = stored
        rows = containing_words_of([query])
        rows = rows[texts.has_full_text[rows]]
        rows = rows[ranking.top_indices(scores[rows], MAX_TEXTS_READ)]
        matches = _entries_with_phrases([query.phrase], rows, scores, texts, read, n_wanted)
        phrase_rows = np.fromiter(matches, np.int64)

    rows, scores = ranking.rank(documents, scores, keyword_result, phrase_rows, is_allowed, count)
    return rows, scores, keyword_result


def warn_of_unknown_query(query: Any) -> None:
    logger.warning(
        "the query %.80r finds nothing: no word of it is in any document, or known to the model",
        query,
    )


def search_collection(
    documents: Searchable,
    texts: StoredTexts,
    query: Query,
    query_vector: Floats,
    where: Mapping[str, Any] | None,
    count: int,
) -> list[dict[str, Any]]:
    """Search a collection, and return the hits in the form that ``Collection.search`` describes."""
    is_allowed = None
    if where:
        is_allowed = filters.allowed_entries(documents, where)
    cosines = documents.cosines(query_vector[None])[0] if query_vector.any() else None
    with texts.opened() as read:
        rows, scores, keyword_result = find(
            documents, query, cosines, is_allowed, count, (texts, read)
        )
        hit_texts = [readable(text, texts.tokenizer) for text in read(rows)]
    if keyword_result is None and cosines is None:
        warn_of_unknown_query(query.text)
    highlighter = Highlighter(query, keyword_result, documents.keywords.vocabulary.word_ids)
    results = []
    for row, score, text in zip(rows.tolist(), scores.tolist(), hit_texts):
        snippet = highlighter.snippet(" ".join(plain(text).split()))
        hit = {"id": documents.tag(row), "score": score, "preview": preview_of(text)}
        hit |= {"snippet": snippet.text, "matches": snippet.matches}
        kept = {name: documents.column(name)[row] for name in documents.column_names()}
        results.append(hit | ({"columns": kept} if kept else {}))
    return results
