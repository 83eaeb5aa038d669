"""One query, from its text to its hits. Nothing here needs gensim."""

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
from gensim_jose.search.documents import Documents
from gensim_jose.search.keywords import Found
from gensim_jose.search.query import Query
from gensim_jose.search.snippets import Highlighter

logger = logging.getLogger(__name__)

# The words of an unquoted query are looked for in order in at most this many texts.
MAX_TEXTS_READ = 2000


Read = Callable[[Indices], list[str]]


class Texts(NamedTuple):
    """A collection's stored texts."""

    opened: Callable[[], AbstractContextManager[Read]]
    is_whole: Mask
    tokenizer: str


def _with_phrases(
    phrases: list[str], candidates: Indices, scores: Floats, texts: Texts, read: Read, count: int
) -> Iterator[int]:
    """Yield at least `count` candidates that hold every phrase, the best first, if there are."""
    candidates = candidates[np.argsort(-scores[candidates], kind="stable")]
    for start in range(0, len(candidates), ranking.NEIGHBOURHOOD):
        if count <= 0:
            return
        some = candidates[start : start + ranking.NEIGHBOURHOOD]
        for row, text in zip(some.tolist(), read(some)):
            words = f" {spelling.folded(readable(text, texts.tokenizer))} "
            if not texts.is_whole[row] or all(phrase in words for phrase in phrases):
                count -= 1
                yield row


def find(
    documents: Documents,
    query: Query,
    cosines: Floats | None,
    is_allowed: Mask | None,
    count: int,
    stored: tuple[Texts, Read] | None = None,
) -> tuple[Indices, Floats, Found | None]:
    """Return the best documents and their scores. Word order needs the `stored` texts."""
    keywords, enough = documents.keywords, max(count, ranking.NEIGHBOURHOOD)
    found, leading = keywords.find(query), np.empty(0, np.int64)
    scores = ranking.first_scores(len(documents), cosines, found and found.scores, is_allowed)

    def holding(parts: list[Query]) -> Indices:
        rows = keywords.holding_all([word for part in parts for word in part.required_words])
        return rows if is_allowed is None else rows[is_allowed[rows]]

    if query.quoted:
        rows = holding(query.quoted)
        if stored:
            phrases = [part.phrase for part in query.quoted]
            rows = np.fromiter(_with_phrases(phrases, rows, scores, *stored, enough), np.int64)
        is_allowed = np.zeros(len(documents), bool)
        is_allowed[rows] = True
    if stored and len(query.words) > 1:
        rows = holding([query])
        rows = rows[stored[0].is_whole[rows]]
        rows = rows[ranking.top(scores[rows], MAX_TEXTS_READ)]
        leading = np.fromiter(
            _with_phrases([query.phrase], rows, scores, *stored, enough), np.int64
        )
    rows, scores = ranking.rank(documents, scores, found, leading, is_allowed, count)
    return rows, scores, found


def warn_of_unknown_query(query: Any) -> None:
    logger.warning(
        "the query %.80r finds nothing: no word of it is in any document, or known to the model",
        query,
    )


def hits(
    documents: Documents,
    texts: Texts,
    query: Query,
    meaning: Floats,
    where: Mapping[str, Any] | None,
    count: int,
) -> list[dict[str, Any]]:
    """Search a collection, and describe each hit as ``Collection.search`` does."""
    is_allowed = None
    if where:
        is_allowed = filters.allowed(documents, where)
    cosines = documents.cosines(meaning[None])[0] if meaning.any() else None
    with texts.opened() as read:
        rows, scores, found = find(documents, query, cosines, is_allowed, count, (texts, read))
        stored = [readable(text, texts.tokenizer) for text in read(rows)]
    if found is None and cosines is None:
        warn_of_unknown_query(" ".join(map(str, query.tokens)))
    highlighter, results = Highlighter(query, found, documents.keywords.vocabulary.numbers), []
    for row, score, text in zip(rows.tolist(), scores.tolist(), stored):
        snippet = highlighter.snippet(" ".join(plain(text).split()))
        hit = {"id": documents.tag(row), "score": score, "preview": preview_of(text)}
        hit |= {"snippet": snippet.text, "matches": snippet.matches}
        kept = {name: documents.column(name)[row] for name in documents.column_names()}
        results.append(hit | ({"columns": kept} if kept else {}))
    return results
