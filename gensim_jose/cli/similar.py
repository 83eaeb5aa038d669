"""``gensim-jose similar``"""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np

from gensim_jose.cli import models, output
from gensim_jose.collection import ids, listing
from gensim_jose.core.display import suggestion
from gensim_jose.corpus.tokenizers import single_characters
from gensim_jose.plugin.interface import JoSE


def _known_words(model: JoSE, given: list[str]) -> list[str]:
    # A word is wanted whole, not with each of its characters.
    words = []
    for text in given:
        tokens = model.tokenize(text)
        characters = set(single_characters(tokens)) if model.tokenizer != "words" else ()
        words += [word for n, word in enumerate(tokens) if n not in characters] or tokens or [text]
    for word in words:
        if word not in model.wv:
            hint = suggestion(word.lower(), model.wv.index_to_key)
            raise ValueError(f"the model does not know the word {word!r}{hint}")
    return words


def _query(model: JoSE, options: Namespace) -> tuple[Any, list[Any]]:
    """Return what to search around, and the keys that it is made of."""
    if options.words:
        words = _known_words(model, options.words)
        return np.mean(model.wv[words], axis=0), words
    if options.document is not None:
        tags = [ids.tag_of(model.dv, name) for name in options.document]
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
    vector, own_keys = _query(model, options)
    among_words = options.find == "words" if options.find else bool(options.words)
    if among_words != bool(options.words):
        own_keys = []
    depth, dv = options.count + len(own_keys), model.dv
    if among_words:
        nearest = model.wv.most_similar([vector], topn=depth)
    else:
        nearest = dv.without(
            dv.is_label, lambda count: dv.most_similar([vector], topn=count), depth
        )
    others = [(key, similarity) for key, similarity in nearest if key not in own_keys]
    found = others[: options.count]
    if among_words:
        result = [{"word": word, "similarity": similarity} for word, similarity in found]
        lines = [f"{similarity:6.3f}  {word}" for word, similarity in found]
    else:
        result = listing.similar(model, found)
        lines = [f"{item['similarity']:6.3f}  {output.line_of(item, 100)}" for item in result]
    output.show(options, result, lines)
