"""Resolves a corpus argument to a ``Source``, which hides what kind of corpus the user gave."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Optional, Protocol

from gensim_jose.corpus.counts import CorpusCounts, Tags, TrimRule, count_corpus
from gensim_jose.corpus.encoded import EncodedCorpus, TemporaryCorpus
from gensim_jose.corpus.originals import Original, read_original_documents
from gensim_jose.corpus.readers import Reader, ReadOptions, reader_for
from gensim_jose.corpus.tables.corpus import TableCorpus

KnownWords = Optional[Mapping[Hashable, int]]


class Source(Protocol):
    """A corpus that can be counted, encoded, and read in its original form."""

    @property
    def needs_totals(self) -> bool:
        """Whether ``train`` requires ``total_examples`` or ``total_words``, as Doc2Vec does."""

    @property
    def stream(self) -> Reader | None:
        """A reader that unshuffled training can use in every epoch, or None if it must encode."""

    def corpus_counts(
        self, max_vocab_size: int | None = None, trim_rule: TrimRule = None
    ) -> CorpusCounts:
        """Count the corpus's words, tags and documents."""

    def encoded(self, known: KnownWords = None) -> AbstractContextManager[EncodedCorpus]:
        """Return the corpus as token ids, as a context manager.

        `known` maps a model's words to their rows. If it is given, the ids may be those rows, which
        ``contents.has_model_ids`` then shows.
        """

    def originals(self) -> Iterable[Original]:
        """Yield each document's raw text or, if there is none, its tokens."""


@dataclass(frozen=True)
class ReadSource:
    """A source that needs a reader: a Python iterable, text files or a table."""

    reader: Reader
    read_options: ReadOptions
    needs_totals: bool
    stream: Reader | None

    def corpus_counts(
        self, max_vocab_size: int | None = None, trim_rule: TrimRule = None
    ) -> CorpusCounts:
        return count_corpus(self.reader, max_vocab_size, trim_rule, self.read_options.keeps_tags)

    def encoded(self, known: KnownWords = None) -> EncodedCorpus:
        corpus = TemporaryCorpus(self.reader, self.read_options.temp_dir, known)
        corpus.read_originals = self.originals
        return corpus

    def originals(self) -> Iterable[Original]:
        return read_original_documents(self.reader)


@dataclass(frozen=True)
class EncodedSource:
    """A source that is already encoded."""

    corpus: EncodedCorpus
    keeps_tags: bool = True
    needs_totals = False
    stream = None

    def corpus_counts(
        self, max_vocab_size: int | None = None, trim_rule: TrimRule = None
    ) -> CorpusCounts:
        """Return the stored counts.

        The arguments are ignored: all words are already in memory, so pruning would save nothing.
        """
        corpus, contents = self.corpus, self.corpus.contents
        tags = contents.tags() if self.keeps_tags else Tags.none()
        contents.tags_for_training = tags if self.keeps_tags else None
        sizes = len(corpus), corpus.total_words
        return CorpusCounts(
            contents.words, contents.counts, tags, *sizes, contents.metadata.tokenizer
        )

    def encoded(self, known: KnownWords = None) -> AbstractContextManager[EncodedCorpus]:
        return contextlib.nullcontext(self.corpus)  # the corpus's owner closes it

    def originals(self) -> Iterable[Original]:
        return (self.corpus.read_originals or self.corpus.contents.token_lists)()


def has_other_index(documents: Any) -> bool:
    """Return whether `documents` is pandas data without ids whose index is not 0, 1, 2 and so on.

    Such rows are tagged by position, so their tags differ from their index labels.
    """
    if isinstance(documents, TableCorpus):
        has_ids = any(column.option == "id" for column in documents.reader.columns)
        documents = None if has_ids else documents.reader.frame
    return hasattr(documents, "iloc") and list(documents.index) != list(range(len(documents)))


def resolve(
    documents: object, corpus_file: object, read_options: ReadOptions, passes: int = 1
) -> Source:
    """Check a corpus argument without reading it. `passes` is how often it will be read."""
    for argument, other in ((documents, corpus_file), (corpus_file, documents)):
        if isinstance(argument, EncodedCorpus) and other is None:
            tokenizer = argument.contents.metadata.tokenizer
            # The two tokenizers differ only if the user chose none. See ``ReadOptions.checked``.
            uses_defaults = read_options.raw_tokenizer not in (None, read_options.tokenizer)
            if tokenizer not in (None, read_options.tokenizer) and not uses_defaults:
                raise ValueError(
                    f"this corpus was encoded with tokenizer={tokenizer!r}; give the model "
                    "the same tokenizer, so that it splits new text in the same way"
                )
            return EncodedSource(argument, read_options.keeps_tags)
    reader = reader_for(documents, corpus_file, read_options)
    if corpus_file is not None:
        # Files are always encoded. That preserves their order too, and a remote file is not
        # downloaded again in every epoch.
        return ReadSource(reader, read_options, needs_totals=False, stream=None)
    if isinstance(documents, TableCorpus):
        return ReadSource(reader, read_options, needs_totals=False, stream=None)
    is_one_shot = isinstance(documents, Iterator)
    if is_one_shot and passes > 1:
        raise TypeError(
            f"Using a generator as corpus_iterable can't support {passes} passes. Try a "
            "re-iterable sequence: a list, or a class whose __iter__ starts afresh."
        )
    return ReadSource(
        reader, read_options, needs_totals=True, stream=None if is_one_shot else reader
    )
