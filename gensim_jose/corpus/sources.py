"""A corpus argument, resolved. Only this module asks what kind of corpus was given."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Optional, Protocol

from gensim_jose.corpus.counts import Census, Tags, TrimRule, take_census
from gensim_jose.corpus.encoded import EncodedCorpus, TemporaryCorpus
from gensim_jose.corpus.originals import Original, originals_of
from gensim_jose.corpus.readers import Reader, Reading, reader_for
from gensim_jose.corpus.tables.corpus import TableCorpus

KnownWords = Optional[Mapping[Hashable, int]]


class Source(Protocol):
    @property
    def needs_totals(self) -> bool:
        """Whether ``train`` must be told the corpus's size, as it must be in Doc2Vec."""

    @property
    def stream(self) -> Reader | None:
        """A reader for every epoch, if the corpus need not be encoded to be taken in order."""

    def census(self, max_vocab_size: int | None = None, trim_rule: TrimRule = None) -> Census:
        """Count the corpus."""

    def encoded(self, known: KnownWords = None) -> AbstractContextManager[EncodedCorpus]:
        """Hold the corpus as token ids. Given a model's `known` words, they may be its rows."""

    def originals(self) -> Iterable[Original]:
        """Read each document's raw text, or else its tokens."""


@dataclass(frozen=True)
class ReadSource:
    """Documents or text files."""

    reader: Reader
    reading: Reading
    needs_totals: bool
    stream: Reader | None

    def census(self, max_vocab_size: int | None = None, trim_rule: TrimRule = None) -> Census:
        return take_census(self.reader, max_vocab_size, trim_rule, self.reading.keeps_tags)

    def encoded(self, known: KnownWords = None) -> EncodedCorpus:
        corpus = TemporaryCorpus(self.reader, self.reading.temp_dir, known)
        corpus.read_originals = self.originals
        return corpus

    def originals(self) -> Iterable[Original]:
        return originals_of(self.reader)


@dataclass(frozen=True)
class EncodedSource:
    corpus: EncodedCorpus
    keeps_tags: bool = True
    needs_totals = False
    stream = None

    def census(self, max_vocab_size: int | None = None, trim_rule: TrimRule = None) -> Census:
        """Its words were counted as it was encoded, so there is no memory to save by pruning."""
        corpus, contents = self.corpus, self.corpus.contents
        tags = contents.tags() if self.keeps_tags else Tags.none()
        contents.tags_for_training = tags if self.keeps_tags else None
        sizes = len(corpus), corpus.total_words
        return Census(contents.words, contents.counts, tags, *sizes, contents.notes.tokenizer)

    def encoded(self, known: KnownWords = None) -> AbstractContextManager[EncodedCorpus]:
        return contextlib.nullcontext(self.corpus)  # its owner closes it

    def originals(self) -> Iterable[Original]:
        return (self.corpus.read_originals or self.corpus.contents.token_lists)()


def has_other_index(documents: Any) -> bool:
    """Whether these are pandas' rows, without ids, whose index does not give their positions."""
    if isinstance(documents, TableCorpus):
        has_ids = any(column.option == "id" for column in documents.reader.columns)
        documents = None if has_ids else documents.reader.frame
    return hasattr(documents, "iloc") and list(documents.index) != list(range(len(documents)))


def resolve(documents: object, corpus_file: object, reading: Reading, passes: int = 1) -> Source:
    """Check a corpus argument, without reading it."""
    for given, other in ((documents, corpus_file), (corpus_file, documents)):
        if isinstance(given, EncodedCorpus) and other is None:
            tokenizer = given.contents.notes.tokenizer
            is_not_chosen = reading.raw_tokenizer not in (None, reading.tokenizer)
            if tokenizer not in (None, reading.tokenizer) and not is_not_chosen:
                raise ValueError(
                    f"this corpus was encoded with tokenizer={tokenizer!r}; give the model "
                    "the same, so that it splits new text alike"
                )
            return EncodedSource(given, reading.keeps_tags)
    reader = reader_for(documents, corpus_file, reading)
    if corpus_file is not None:
        # Files are always encoded: that keeps their order too, and spares a remote store.
        return ReadSource(reader, reading, needs_totals=False, stream=None)
    if isinstance(documents, TableCorpus):
        return ReadSource(reader, reading, needs_totals=False, stream=None)
    is_one_shot = isinstance(documents, Iterator)
    if is_one_shot and passes > 1:
        raise TypeError(
            f"Using a generator as corpus_iterable can't support {passes} passes. Try a "
            "re-iterable sequence: a list, or a class whose __iter__ starts afresh."
        )
    return ReadSource(reader, reading, needs_totals=True, stream=None if is_one_shot else reader)
