"""A list of documents that ``build_vocab`` has encoded, so that ``train`` need not do it again."""

from __future__ import annotations

from typing import Any, NamedTuple

from gensim.models.doc2vec import TaggedDocument

from gensim_jose.corpus.encoded import EncodedCorpus


def copies_of(documents: object) -> list[Any] | None:
    """Copy documents that are plain lists, which are sure to be in memory already."""
    if type(documents) is not list:
        return None
    if all(type(each) is list for each in documents):
        return list(map(list.copy, documents))
    if all(
        type(each) is TaggedDocument and type(each[0]) is type(each[1]) is list
        for each in documents
    ):
        return [(words.copy(), tags.copy()) for words, tags in documents]
    return None


class Remembered(NamedTuple):
    corpus: EncodedCorpus
    copies: list[Any]  # to tell whether the documents have changed

    def holds(self, documents: object) -> bool:
        """The words are mostly the very same objects, which Python compares without reading."""
        try:
            return type(documents) is list and documents == self.copies
        except ValueError:  # a list has been replaced by an array
            return False
