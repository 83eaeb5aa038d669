"""A query as people type it. Only quotation marks mean anything, so no query is malformed."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tokenizers import FOR_UNKNOWN_SPLITTING, tokenizer_named
from gensim_jose.plugin.texts.forms import Form, Kind, forms_in
from gensim_jose.plugin.texts.word_counts import words_of
from gensim_jose.search import spelling

# A mark after a letter or a digit opens no quotation, as in: 27" or 32" screen.
_QUOTED = re.compile(
    '(?<![A-Za-z0-9])(?:["\u201c\u201d\u201e]([^"\u201c\u201d\u201e]+)["\u201c\u201d]'
    "|[\u00ab\u00bb]([^\u00ab\u00bb]+)[\u00ab\u00bb]|\u300c([^\u300c\u300d]+)\u300d)"
)


class Query(NamedTuple):
    tokens: list[Any]  # the model's
    words: list[str]  # the index's, in order
    forms: list[Form]
    phrase: str  # the whole query, as ``spelling.as_phrase`` gives it
    quoted: list[Query]

    @property
    def required_words(self) -> list[str]:
        """What a document must hold if it holds this very text."""
        return self.words + [f.word for f in self.forms if f.kind in (Kind.SYMBOL, Kind.EMOJI)]


def _tokens(text: str, tokenizer: str, vocabulary: Container[Any]) -> list[str]:
    if tokenizer != "spaces":
        # Someone who types "<div>" is looking for that word.
        return tokenizer_named("text" if tokenizer == "web" else tokenizer)(text)
    # A model of tokens may have "launch" where a person types "Launch?".
    split = tokenizer_named(FOR_UNKNOWN_SPLITTING)
    return [
        word
        for piece in text.split()
        for word in ([piece] if piece in vocabulary else split(piece))
    ]


def _of(tokens: list[Any], text: str, quoted: list[Query]) -> Query:
    words = [word for token in tokens for word in words_of(token)]
    is_shouted = text.isupper() and len(words) > 2
    forms = [form for form in forms_in(text) if not (is_shouted and form.kind is Kind.CAPITALS)]
    return Query(tokens, words, forms, spelling.as_phrase(text), quoted)


def parse(query: Any, tokenizer: str, vocabulary: Container[Any]) -> Query:
    if is_missing(query):
        return _of([], "", [])
    if not isinstance(query, str):
        if isinstance(query, bytes) or not isinstance(query, Iterable):
            raise TypeError(f"a query is a string or a list of tokens, not {query!r}")
        tokens = list(query)
        return _of(tokens, " ".join(map(str, tokens)), [])
    texts = ["".join(groups) for groups in _QUOTED.findall(query)]
    quoted = [_of(_tokens(text, tokenizer, vocabulary), text, []) for text in texts]
    return _of(
        _tokens(query, tokenizer, vocabulary), query, [q for q in quoted if q.required_words]
    )
