"""Parsing a query. Quotation marks are the only syntax, so no query is malformed."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tokenizers import FALLBACK_TOKENIZER, get_tokenizer
from gensim_jose.plugin.texts.forms import Form, Kind, find_forms
from gensim_jose.plugin.texts.word_counts import split_into_search_words
from gensim_jose.search import spelling

# Matches text in straight or curly quotation marks, guillemets or corner brackets. A mark directly
# after a letter or a digit does not open a quotation, as in: 27" or 32" screen.
_QUOTED = re.compile(
    '(?<![A-Za-z0-9])(?:["\u201c\u201d\u201e]([^"\u201c\u201d\u201e]+)["\u201c\u201d]'
    "|[\u00ab\u00bb]([^\u00ab\u00bb]+)[\u00ab\u00bb]|\u300c([^\u300c\u300d]+)\u300d)"
)


class Query(NamedTuple):
    """A parsed query."""

    text: str  # as it was typed
    tokens: list[Any]  # as the model splits text, for the query's vector
    words: list[str]  # as the index splits text, in order, for BM25
    forms: list[Form]  # spellings that the words lose, such as "C++"
    phrase: str  # the whole query, from ``spelling.as_phrase``
    quoted: list[Query]  # the parts in quotation marks, which every result must contain

    @property
    def required_words(self) -> list[str]:
        """The words and forms that every document containing this exact text must have."""
        return self.words + [f.word for f in self.forms if f.kind in (Kind.SYMBOL, Kind.EMOJI)]


def _tokenize(text: str, tokenizer: str, vocabulary: Container[Any]) -> list[str]:
    """Split a query into the tokens that the model would know it by."""
    if tokenizer != "spaces":
        # Markup is not stripped from a query, because a search for "<div>" is for that word.
        return get_tokenizer("text" if tokenizer == "web" else tokenizer)(text)
    # A model trained on lists of tokens may have "launch" where a person types "Launch?".
    split = get_tokenizer(FALLBACK_TOKENIZER)
    return [
        word
        for piece in text.split()
        for word in ([piece] if piece in vocabulary else split(piece))
    ]


def _make_query(tokens: list[Any], text: str, quoted: list[Query]) -> Query:
    words = [word for token in tokens for word in split_into_search_words(token)]
    # Capitals mark an acronym, such as "IT", unless a longer query is typed entirely in capitals.
    is_all_capitals = text.isupper() and len(words) > 2
    forms = [
        form for form in find_forms(text) if not (is_all_capitals and form.kind is Kind.CAPITALS)
    ]
    return Query(text, tokens, words, forms, spelling.as_phrase(text), quoted)


def parse(query: Any, tokenizer: str, vocabulary: Container[Any]) -> Query:
    """Parse a string or a list of tokens. `tokenizer` and `vocabulary` are the model's."""
    if is_missing(query):
        return _make_query([], "", [])
    if not isinstance(query, str):
        if isinstance(query, bytes) or not isinstance(query, Iterable):
            raise TypeError(f"a query is a string or a list of tokens, not {query!r}")
        tokens = list(query)
        return _make_query(tokens, " ".join(map(str, tokens)), [])
    texts = ["".join(groups) for groups in _QUOTED.findall(query)]
    quoted = [_make_query(_tokenize(text, tokenizer, vocabulary), text, []) for text in texts]
    return _make_query(
        _tokenize(query, tokenizer, vocabulary),
        query,
        [part for part in quoted if part.required_words],
    )
