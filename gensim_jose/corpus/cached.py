"""Caches the corpus that ``build_vocab`` has encoded, so that ``train`` can reuse it."""

from __future__ import annotations

from typing import Any, NamedTuple

from gensim.models.doc2vec import TaggedDocument

from gensim_jose.corpus.encoded import EncodedCorpus


def copy_documents(documents: object) -> list[Any] | None:
    """Copy a list of token lists or of ``TaggedDocument``. Return None for any other corpus.

    Only plain lists are copied, because they are certain to fit in memory.
    """
    if type(documents) is not list:
        return None
    if all(type(document) is list for document in documents):
        return list(map(list.copy, documents))
    if all(
        type(document) is TaggedDocument and type(document[0]) is type(document[1]) is list
        for document in documents
    ):
        return [(words.copy(), tags.copy()) for words, tags in documents]
    return None


class CachedCorpus(NamedTuple):
    """An encoded corpus, with a copy of the documents that it was encoded from."""

    corpus: EncodedCorpus
    copies: list[Any]  # for detecting whether the documents have changed

    def holds(self, documents: object) -> bool:
        """Return whether `documents` are equal to the documents that were encoded.

        This is fast, because the copies share their strings with the originals, and Python compares
        list items by identity first.
        """
        try:
            return type(documents) is list and documents == self.copies
        except ValueError:  # a list has been replaced by an array
            return False
