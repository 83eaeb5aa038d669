"""What a Python iterable may hold: tagged documents, token lists, raw strings or a table's rows."""

from __future__ import annotations

import itertools
import logging
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Optional

from gensim_jose.corpus.metadata import Notes, Words
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.frames import is_frame
from gensim_jose.corpus.tokenizers import tokenizer_named
from gensim_jose.storage.locations import Location

logger = logging.getLogger(__name__)

Tagged = tuple[Words, Sequence[Hashable]]
MaybeTagged = tuple[Words, Optional[Sequence[Hashable]]]

_DOCUMENTS_TO_JUDGE = 16
NEEDS_TOKENS = (
    "a document must be a list of strings, not a single string: this model has seen tokens, and "
    "cannot know how they were split. Split new text in the same way, or make the model with "
    "tokenizer=."
)


def refuse_non_corpus(documents: Any) -> None:
    """Most of these can be iterated, but would yield letters or names."""
    if isinstance(documents, (str, bytes, os.PathLike)):
        raise TypeError(
            "the documents must be many, not one string or path. Put a text in a list; to train "
            "on a file, pass a path as corpus_file=, or as TableCorpus(path)."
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
            "each row of this array would be a document, and each of its texts one word. "
            "Pass one column, such as array[:, 0]."
        )
    if not isinstance(documents, Iterable):
        raise TypeError(
            "the documents must be an iterable of TaggedDocument, of token lists or of strings, "
            f"not {type(documents).__name__}"
        )


def _warn_of_whole_texts(documents: list[list[Any]]) -> None:
    """A row of a table, such as ``[7, "red apples are sweet"]``, passes for a list of tokens."""
    rows = [words for words in documents if any(str(word).count(" ") > 1 for word in words[:9])]
    if 2 * len(rows) > len(documents):
        logger.warning(
            "the documents are lists whose items hold spaces, and each item is taken for one word. "
            "If they are rows of a table, pass only their texts, as strings."
        )


def _check_tagged(words: object, tags: object, number: int) -> None:
    if isinstance(tags, (str, bytes)) or not hasattr(tags, "__len__"):
        raise TypeError(f"document {number} has tags={tags!r}; tags must be a list, like ['a1'].")
    if not hasattr(words, "__iter__"):
        raise TypeError(f"document {number} has words={words!r}; words must be a list of strings.")


class DocumentPass:
    """One pass over documents. `tokenizer` splits raw text; with None, that is refused."""

    def __init__(
        self,
        documents: Iterable[Any],
        tokenizer: str | None,
        notes: Notes,
        temp_dir: Location | None = None,
    ) -> None:
        self._documents, self._tokenizer, self._notes = documents, tokenizer, notes
        self._temp_dir = temp_dir
        self._split = tokenizer_named(tokenizer) if tokenizer else None
        self._missing = self._texts = self._single_words = 0

    def _tokenizer_in_use(self) -> str:
        if self._tokenizer is None:
            raise TypeError(NEEDS_TOKENS)
        self._notes.tokenizer = self._tokenizer
        return self._tokenizer

    def _words(self, content: Any, number: int) -> Words:
        if isinstance(content, str):
            if not self._texts:
                self._tokenizer_in_use()
            words: Words = self._split(content)  # type: ignore[misc]
            self._texts += 1
            self._single_words += len(words) == 1
            return words
        if hasattr(content, "as_py"):  # a cell of an Arrow array
            return self._words(content.as_py(), number)
        if is_missing(content):
            self._missing += 1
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

    def _each(self, needs_tags: bool = True) -> Iterator[MaybeTagged]:
        if isinstance(self._documents, TableCorpus):
            split = tokenizer_named(self._tokenizer_in_use())
            for run in self._documents.reader.records_with_notes(self._notes, self._temp_dir):
                yield from zip(
                    map(split, run.texts), zip(run.ids) if run.ids else itertools.repeat(None)
                )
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
        if self._notes.are_wanted:
            self._report(number + 1, tagged_texts)

    def _report(self, count: int, tagged_texts: int) -> None:
        if self._missing:
            logger.warning(
                "%i of %i texts are missing, and count as empty documents", self._missing, count
            )
        if tagged_texts:
            logger.warning(
                "Each 'words' should be a list of words (usually unicode strings). %i documents "
                "have one string, which was split with tokenizer=%r.",
                tagged_texts, self._tokenizer,
            )  # fmt: skip
        elif self._single_words == count > 1:
            logger.warning(
                "Each 'sentences' item should be a list of words (usually unicode strings). Here "
                "each is one word, and a document of its own; if they are one, put it in a list."
            )

    def words(self) -> Iterator[Words]:
        """Yield each document's words, whatever its tags."""
        return (words for words, _ in self._each(needs_tags=False))

    def tagged(self) -> Iterator[Tagged]:
        """Yield words and tags. Untagged documents get their positions."""
        documents = self._each()
        first = next(documents, None)
        if first is None:
            return
        is_tagged = first[1] is not None
        checked = self._checked(itertools.chain([first], documents), is_tagged)
        self._notes.is_untagged = not is_tagged
        if not is_tagged and self._notes.are_wanted:
            # Copied, for a stream may fill one list again and again.
            head = [(list(w), tags) for w, tags in itertools.islice(checked, _DOCUMENTS_TO_JUDGE)]
            _warn_of_whole_texts([words for words, _ in head])
            yield from head
        yield from checked

    @staticmethod
    def _checked(documents: Iterable[MaybeTagged], is_tagged: bool) -> Iterator[Tagged]:
        for number, (words, tags) in enumerate(documents):
            if (tags is not None) is not is_tagged:
                raise TypeError(
                    f"document {number} has {'no ' * is_tagged}tags, unlike the first. Wrap it "
                    "and all the others as TaggedDocument(words, [tag]), or none of them."
                )
            if type(words) is not list and not hasattr(words, "__len__"):
                raise TypeError(
                    f"document {number} has words={words!r}; words must be a list of strings."
                )
            yield words, (number,) if tags is None else tags
