"""Counting a corpus's words, tags, documents and tokens."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

import numpy as np
from gensim.utils import prune_vocab
from numpy.typing import NDArray

from gensim_jose.core.batch import PIECE_TOKENS, Batch, Hashes, Indices, offsets_of, spans
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.metadata import Notes
from gensim_jose.corpus.readers import Reader

TrimRule = Optional[Callable[[str, int, int], int]]


@dataclass
class Tags:
    """A corpus's distinct tags: int tags in ascending order, then the others as they came.

    A model may store these fields by name.
    """

    numbers: Indices
    names: list[Any]
    word_counts: Indices
    doc_counts: Indices
    hashes: Hashes  # the sum of the hashes of each tag's documents
    is_label: NDArray[np.bool_]
    has_several_a_document: bool = False
    # As in ``Notes``.
    is_untagged: bool = False
    has_ids: bool = False
    table_options: dict[str, Any] | None = None
    columns: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def none(cls) -> Tags:
        empty = np.empty(0, np.int64)
        return cls(empty, [], empty, empty, empty, np.empty(0, bool))

    def __len__(self) -> int:
        return len(self.word_counts)

    def places_of(self, codes: Indices) -> Indices:
        """Turn a lexicon's codes for tags into indices into these arrays."""
        is_from_zero = not len(self.numbers) or self.numbers[-1] == len(self.numbers) - 1
        places = codes if is_from_zero else np.searchsorted(self.numbers, codes)
        return np.where(codes >= 0, places, len(self.numbers) - 1 - codes)

    def at(self, places: Iterable[int]) -> list[Any]:
        """Return some of the tags themselves."""
        count = len(self.numbers)
        return [int(self.numbers[p]) if p < count else self.names[p - count] for p in places]


@dataclass
class Census:
    """What one pass over a corpus finds."""

    words: list[Any]
    counts: Indices
    tags: Tags
    documents: int
    tokens: int
    tokenizer: str | None

    def raw_vocab(self) -> dict[Any, int]:
        return defaultdict(int, strict_zip(self.words, self.counts.tolist()))


class _PruningCounter:
    """Counts within ``max_vocab_size`` as gensim does: by forgetting ever more rare words."""

    def __init__(self, limit: int, trim_rule: TrimRule) -> None:
        self.counts: Counter[Any] = Counter()
        self._limit, self._trim_rule, self._min_reduce = limit, trim_rule, 1

    def __call__(self, words: Sequence[Any]) -> None:
        self.counts.update(words)
        if len(self.counts) > self._limit:
            prune_vocab(self.counts, self._min_reduce, trim_rule=self._trim_rule)
            self._min_reduce += 1


def find_labels(tags: Indices, tag_counts: Indices, doc_counts: Indices) -> NDArray[np.bool_]:
    """Mark the tags that are no document's own, as "sport" is not in ``[17, "sport"]``.

    `tags` holds each document's in turn. Its own is the one that the fewest documents carry. Of
    equals, it is the one whose place in the list has the rarest tags throughout. Where that too
    is equal, each may be the document, and so none is marked.
    """
    tag_counts = tag_counts[tag_counts > 0]
    places = spans(np.zeros_like(tag_counts), tag_counts)
    commonness = np.bincount(places, doc_counts[tags]) / np.bincount(places)
    rarity = doc_counts[tags] + commonness[places] / (commonness.max() + 1)
    rarest = np.minimum.reduceat(rarity, offsets_of(tag_counts)[:-1])
    marks = np.ones(len(doc_counts), bool)
    marks[tags[rarity == np.repeat(rarest, tag_counts)]] = False
    return marks


def tally(
    batches: Iterable[Batch], names: Callable[[], list[Any]], notes: Notes, keeps_tags: bool
) -> tuple[Tags, int, int, str | None]:
    """Return the tags, the numbers of documents and of tokens, and the tokenizer."""
    codes, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int16)]
    tag_counts, last_tag_counts = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    documents = tokens = 0
    for batch in batches:
        documents += batch.document_count
        tokens += len(batch.tokens)
        if keeps_tags:
            codes.append(batch.tags.copy())  # a view would keep the whole block
            lengths.append(np.repeat(batch.lengths, batch.tag_counts).astype(np.int16))
            tag_counts.append(batch.tag_counts.astype(np.int32))
            last_tag_counts.append(tag_counts[-1][batch.is_last])
    if not keeps_tags:
        return Tags.none(), documents, tokens, notes.tokenizer
    # As unsigned numbers the codes -1, -2, ... follow the int tags, in reverse.
    distinct, rows = np.unique(np.concatenate(codes).view(np.uint64), return_inverse=True)
    n_numbers = len(distinct) - len(names())
    order = np.r_[:n_numbers, len(distinct) - 1 : n_numbers - 1 : -1]
    all_lengths = np.concatenate(lengths)
    word_counts = np.bincount(rows, all_lengths, len(distinct)).astype(np.int64)
    ends_document = all_lengths < PIECE_TOKENS
    doc_counts = np.bincount(rows, ends_document, len(distinct)).astype(np.int64)
    of_documents = np.concatenate([codes[0], *notes.hashes])
    hashes = np.zeros(len(distinct), np.int64)
    np.add.at(hashes, rows[ends_document], np.repeat(of_documents, np.concatenate(last_tag_counts)))
    is_label = np.zeros(len(distinct), bool)
    if has_several := bool(max(counts.max(initial=0) for counts in tag_counts) > 1):
        is_label = find_labels(rows, np.concatenate(tag_counts, dtype=np.int64), doc_counts)
    numbers = distinct[:n_numbers]
    narrowest: Any = np.int32 if numbers.max(initial=0) < 2**30 else np.int64  # to save memory
    tags = Tags(
        numbers.astype(narrowest), names(),
        word_counts[order], doc_counts[order], hashes[order], is_label[order], has_several,
        notes.is_untagged, notes.has_ids, notes.table_options, notes.columns,
    )  # fmt: skip
    return tags, documents, tokens, notes.tokenizer


def take_census(
    reader: Reader,
    max_vocab_size: int | None = None,
    trim_rule: TrimRule = None,
    keeps_tags: bool = True,
) -> Census:
    counter = _PruningCounter(max_vocab_size, trim_rule) if max_vocab_size else None
    lexicon = Lexicon({} if counter else None, Notes())
    with contextlib.closing(reader.read(lexicon, counter)) as batches:
        totals = tally(batches, lambda: lexicon.tag_names, lexicon.notes, keeps_tags)
    if counter:
        return Census(list(counter.counts), np.fromiter(counter.counts.values(), np.int64), *totals)
    return Census(lexicon.words, lexicon.counts, *totals)
