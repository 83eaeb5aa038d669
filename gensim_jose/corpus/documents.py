"""Reads a Python iterable of tagged documents, token lists or strings, and checks its items."""

from __future__ import annotations

import itertools
import logging
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Optional

from gensim_jose.corpus.metadata import CorpusMetadata, Words
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.frames import is_frame
from gensim_jose.corpus.tokenizers import get_tokenizer
from gensim_jose.storage.locations import Location

logger = logging.getLogger(__name__)

Tagged = tuple[Words, Sequence[Hashable]]
MaybeTagged = tuple[Words, Optional[Sequence[Hashable]]]

# How many documents are examined for signs that they are rows of a table.
_SAMPLE_DOCUMENTS = 16
TOKENS_REQUIRED_MESSAGE = (
    "a document must be a list of strings, not a single string: this model was trained on tokens, "
    "and does not know how they were split. Split new text in the same way, or create the model "
    "with tokenizer=."
)


def refuse_non_corpus(documents: Any) -> None:
    """Raise TypeError for arguments that are often passed as a corpus by mistake.

    Most of them are iterable, but would yield characters or column names instead of documents.
    """
    if isinstance(documents, (str, bytes, os.PathLike)):
        raise TypeError(
            "expected an iterable of documents, not one string or path. Put a single text in a "
            "list. To train on a file, pass its path as corpus_file=, or as TableCorpus(path)."
        )
    if is_frame(documents) or isinstance(documents, Mapping):
        raise TypeError(
            f"a {type(documents).__name__} is not a corpus. Pass one column, such as "
            "frame['text'], or TableCorpus(frame, text='text'), or a dict's values()."
        )
    if getattr(documents, "ndim", 1) > 1 and (
        documents.shape[1] == 1 or any(" " in str(cell) for cell in documents[:9].flat)
    ):
        raise TypeError(
            "this array has several dimensions, so each row would be read as a document and each "
            "text as one word. Pass one column, such as array[:, 0]."
        )
    if not isinstance(documents, Iterable):
        raise TypeError(
            "the documents must be an iterable of TaggedDocument, of token lists or of strings, "
            f"not {type(documents).__name__}"
        )


def _warn_if_table_rows(documents: list[list[Any]]) -> None:
    """Warn if most token lists look like table rows, such as ``[7, "red apples are sweet"]``."""
    rows = [words for words in documents if any(str(word).count(" ") > 1 for word in words[:9])]
    if 2 * len(rows) > len(documents):
        logger.warning(
            "the documents are lists whose items contain spaces, and each item is treated as one "
            "word. If they are rows of a table, pass only their texts, as strings."
        )


def _check_tagged(words: object, tags: object, number: int) -> None:
    if isinstance(tags, (str, bytes)) or not hasattr(tags, "__len__"):
        raise TypeError(f"document {number} has tags={tags!r}; tags must be a list, like ['a1'].")
    if not hasattr(words, "__iter__"):
        raise TypeError(f"document {number} has words={words!r}; words must be a list of strings.")


class DocumentPass:
    """One pass over an iterable of documents, which yields their words and tags.

    `tokenizer` names the tokenizer for raw text. If it is None, raw text is an error.
    """

    def __init__(
        self,
        documents: Iterable[Any],
        tokenizer: str | None,
        metadata: CorpusMetadata,
        temp_dir: Location | None = None,
    ) -> None:
        self._documents, self._tokenizer, self._metadata = documents, tokenizer, metadata
        self._temp_dir = temp_dir
        self._split = get_tokenizer(tokenizer) if tokenizer else None
        # The numbers of missing texts, of raw texts, and of raw texts that have one word.
        self._n_missing = self._n_texts = self._n_single_words = 0

    def _require_tokenizer(self) -> str:
        """Record the tokenizer's name in the metadata and return it. Raise if there is none."""
        if self._tokenizer is None:
            raise TypeError(TOKENS_REQUIRED_MESSAGE)
        self._metadata.tokenizer = self._tokenizer
        return self._tokenizer

    def _words(self, content: Any, number: int) -> Words:
        """Return the words of document `number`, whose `content` is raw text, tokens or missing."""
        if isinstance(content, str):
            if not self._n_texts:
                self._require_tokenizer()
            words: Words = self._split(content)  # type: ignore[misc]
            self._n_texts += 1
            self._n_single_words += len(words) == 1
            return words
        if hasattr(content, "as_py"):  # a cell of an Arrow array
            return self._words(content.as_py(), number)
        if is_missing(content):
            self._n_missing += 1
            return ()
        if isinstance(content, (bytes, bytearray, Mapping)) or not hasattr(content, "__iter__"):
            remedy = "Decode it" if isinstance(content, bytes) else "Convert it to a string"
            if isinstance(content, Mapping):
                remedy = "Pass its text, or the whole table as a TableCorpus"
            raise TypeError(
                f"document {number} is a {type(content).__name__}, not a list of strings or a "
                f"text. {remedy}."
            )
        return content  # type: ignore[no-any-return]

    def _iterate(self, needs_tags: bool = True) -> Iterator[MaybeTagged]:
        """Yield each document's words and tags. The tags are None if absent or not needed."""
        if isinstance(self._documents, TableCorpus):
            split = get_tokenizer(self._require_tokenizer())
            for run in self._documents.reader.records_with_metadata(self._metadata, self._temp_dir):
                tag_lists = zip(run.ids) if run.ids else itertools.repeat(None)
                yield from zip(map(split, run.texts), tag_lists)
            return
        number, tagged_texts = -1, 0
        for number, document in enumerate(self._documents):
            if type(document) is list:
                yield document, None
                continue
            if not (needs_tags and hasattr(document, "tags") and hasattr(document, "words")):
                yield self._words(getattr(document, "words", document), number), None
                continue
            words, tags = document.words, document.tags
            if type(words) is not list or type(tags) is not list:
                _check_tagged(words, tags, number)
                tagged_texts += isinstance(words, str)
                words = self._words(words, number)
            yield words, tags
        if self._metadata.collects_details:
            self._log_warnings(number + 1, tagged_texts)

    def _log_warnings(self, count: int, tagged_texts: int) -> None:
        """Warn about missing texts, and about strings that should have been token lists."""
        if self._n_missing:
            logger.warning(
                "%i of %i texts are missing, and count as empty documents", self._n_missing, count
            )
        if tagged_texts:
            logger.warning(
                "Each 'words' should be a list of words (usually unicode strings). %i documents "
                "have one string, which was split with tokenizer=%r.",
                tagged_texts, self._tokenizer,
            )  # fmt: skip
        elif self._n_single_words == count > 1:
            logger.warning(
                "Each 'sentences' item should be a list of words (usually unicode strings). Here "
                "each is one word, and is read as a separate document. If these words are one "
                "document, put that document in a list."
            )

    def words(self) -> Iterator[Words]:
        """Yield each document's words, and ignore its tags."""
        return (words for words, _ in self._iterate(needs_tags=False))

    def tagged(self) -> Iterator[Tagged]:
        """Yield each document's words and tags. Untagged documents are tagged by position."""
        documents = self._iterate()
        first = next(documents, None)
        if first is None:
            return
        is_tagged = first[1] is not None
        checked = self._check_and_tag(itertools.chain([first], documents), is_tagged)
        self._metadata.is_untagged = not is_tagged
        if not is_tagged and self._metadata.collects_details:
            # The words are copied, because a generator may reuse one list for every document.
            head = [(list(w), tags) for w, tags in itertools.islice(checked, _SAMPLE_DOCUMENTS)]
            _warn_if_table_rows([words for words, _ in head])
            yield from head
        yield from checked

    @staticmethod
    def _check_and_tag(documents: Iterable[MaybeTagged], is_tagged: bool) -> Iterator[Tagged]:
        """Check that either all documents have tags or none has, and tag the latter by position."""
        for number, (words, tags) in enumerate(documents):
            if (tags is not None) is not is_tagged:
                raise TypeError(
                    f"document {number} has {'no ' * is_tagged}tags, unlike the first. Wrap it "
                    "and all other documents as TaggedDocument(words, [tag]), or wrap none of them."
                )
            if type(words) is not list and not hasattr(words, "__len__"):
                raise TypeError(
                    f"document {number} has words={words!r}; words must be a list of strings."
                )
            yield words, (number,) if tags is None else tags
