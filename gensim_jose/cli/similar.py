"""``gensim-jose similar``: list the words or documents that are nearest to a query."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np

from gensim_jose.cli import models, output
from gensim_jose.collection import ids, listing
from gensim_jose.core.display import suggestion
from gensim_jose.corpus.tokenizers import single_characters
from gensim_jose.plugin.interface import JoSE


def _tokenize_query_words(model: JoSE, arguments: list[str]) -> list[str]:
    """Tokenize the WORD arguments. A token that the model does not know is an error."""
    words = []
    for text in arguments:
        tokens = model.tokenize(text)
        # Most tokenizers also emit each Chinese or Japanese character alone. Leave those out.
        characters = set(single_characters(tokens)) if model.tokenizer != "words" else ()
        words += [word for n, word in enumerate(tokens) if n not in characters] or tokens or [text]
    for word in words:
        if word not in model.wv:
            hint = suggestion(word.lower(), model.wv.index_to_key)
            raise ValueError(f"the model does not know the word {word!r}{hint}")
    return words


def _make_query(model: JoSE, options: Namespace) -> tuple[Any, list[Any]]:
    """Return the query's vector, and its words or tags, which the results should not include."""
    if options.words:
        words = _tokenize_query_words(model, options.words)
        return np.mean(model.wv[words], axis=0), words
    if options.document is not None:
        tags = [ids.require_tag(model.dv, name) for name in options.document]
        for tag in tags:
            if model.dv.is_wordless[model.dv.row_of(tag)]:
                raise ValueError(f"the model knows no word of the document {tag!r}")
        return np.mean(model.dv[tags], axis=0), tags
    words = [word for text in options.text for word in model.tokenize(text)]
    models.warn_of_unknown_words(model, words)
    vector = model.infer_vector(words)
    if not vector.any():
        hint = suggestion(words[0].lower(), model.wv.index_to_key) if words else ""
        raise ValueError(f"the model knows no word of that text{hint}")
    return vector, []


def run(options: Namespace) -> None:
    if bool(options.words) + (options.text is not None) + (options.document is not None) != 1:
        raise ValueError("give one query: words, --text or --document")
    model = models.load(options)
    vector, query_keys = _make_query(model, options)
    lists_words = options.find == "words" if options.find else bool(options.words)
    if lists_words != bool(options.words):
        query_keys = []
    # Ask for extra results, since the query's own words or documents are dropped from them.
    n_wanted, dv = options.count + len(query_keys), model.dv
    if lists_words:
        nearest = model.wv.most_similar([vector], topn=n_wanted)
    else:
        nearest = dv.without(
            dv.is_label, lambda count: dv.most_similar([vector], topn=count), n_wanted
        )
    others = [(key, similarity) for key, similarity in nearest if key not in query_keys]
    results = others[: options.count]
    if lists_words:
        result = [{"word": word, "similarity": similarity} for word, similarity in results]
        lines = [f"{similarity:6.3f}  {word}" for word, similarity in results]
    else:
        result = listing.describe_similar(model, results)
        lines = [
            f"{item['similarity']:6.3f}  {output.format_document(item, preview_length=100)}"
            for item in result
        ]
    output.print_result(options, result, lines)
