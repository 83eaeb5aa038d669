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
from gensim_jose.corpus.metadata import CorpusMetadata
from gensim_jose.corpus.readers import Reader

TrimRule = Optional[Callable[[str, int, int], int]]


@dataclass
class Tags:
    """The distinct tags of a corpus, with statistics for each tag.

    The per-tag arrays list the tags of `numbers` first, and then the tags of `names`. A model may
    store these fields by name, so they must not be renamed.
    """

    numbers: Indices  # the non-negative int tags, in ascending order
    names: list[Any]  # all other tags, in order of first appearance
    word_counts: Indices  # the number of tokens in each tag's documents
    doc_counts: Indices  # the number of documents that have each tag
    hashes: Hashes  # the sum of the hashes of each tag's documents
    is_label: NDArray[np.bool_]  # see ``find_labels``
    has_several_a_document: bool = False  # whether any document has more than one tag
    # The remaining fields are copied from the corpus's ``CorpusMetadata``.
    is_untagged: bool = False
    has_ids: bool = False
    table_options: dict[str, Any] | None = None
    columns: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def none(cls) -> Tags:
        """Return an empty set of tags."""
        empty = np.empty(0, np.int64)
        return cls(empty, [], empty, empty, empty, np.empty(0, bool))

    def __len__(self) -> int:
        return len(self.word_counts)

    def places_of(self, codes: Indices) -> Indices:
        """Convert tag codes (see ``Lexicon.encode_tags``) to indices into the per-tag arrays."""
        is_contiguous = not len(self.numbers) or self.numbers[-1] == len(self.numbers) - 1
        places = codes if is_contiguous else np.searchsorted(self.numbers, codes)
        return np.where(codes >= 0, places, len(self.numbers) - 1 - codes)

    def at(self, places: Iterable[int]) -> list[Any]:
        """Return the tags that have the given indices in the per-tag arrays."""
        count = len(self.numbers)
        return [int(self.numbers[p]) if p < count else self.names[p - count] for p in places]


@dataclass
class CorpusCounts:
    """The word counts, tags and size of a corpus, as found by one pass over it."""

    words: list[Any]
    counts: Indices
    tags: Tags
    documents: int
    tokens: int
    tokenizer: str | None

    def raw_vocab(self) -> dict[Any, int]:
        """Return the word counts in the form of gensim's ``raw_vocab`` attribute."""
        return defaultdict(int, strict_zip(self.words, self.counts.tolist()))


class _PruningCounter:
    """A word counter that stays within ``max_vocab_size`` in the same way as gensim.

    Whenever it has too many words, it drops the rarest, and raises the threshold for next time.
    """

    def __init__(self, limit: int, trim_rule: TrimRule) -> None:
        self.counts: Counter[Any] = Counter()
        self._limit, self._trim_rule, self._min_reduce = limit, trim_rule, 1

    def __call__(self, words: Sequence[Any]) -> None:
        self.counts.update(words)
        if len(self.counts) > self._limit:
            prune_vocab(self.counts, self._min_reduce, trim_rule=self._trim_rule)
            self._min_reduce += 1


def find_labels(tags: Indices, tag_counts: Indices, doc_counts: Indices) -> NDArray[np.bool_]:
    """Return a mask of the tags that are labels, such as "sport" in ``[17, "sport"]``.

    `tags` has the tag indices of all documents, concatenated. `tag_counts` is the number of tags of
    each document, and `doc_counts` is the number of documents of each tag.

    A document is identified by its rarest tag, and a tag that identifies no document is a label. A
    tie goes to the position in the tag list whose tags are rarest over the whole corpus. Tags that
    are still tied all count as identifying the document.
    """
    tag_counts = tag_counts[tag_counts > 0]
    positions = spans(np.zeros_like(tag_counts), tag_counts)
    # The mean count at a position is scaled to less than 1, so that it only breaks ties.
    mean_count_at_position = np.bincount(positions, doc_counts[tags]) / np.bincount(positions)
    scores = doc_counts[tags] + mean_count_at_position[positions] / (
        mean_count_at_position.max() + 1
    )
    lowest_scores = np.minimum.reduceat(scores, offsets_of(tag_counts)[:-1])
    is_label = np.ones(len(doc_counts), bool)
    is_label[tags[scores == np.repeat(lowest_scores, tag_counts)]] = False
    return is_label


def tally(
    batches: Iterable[Batch],
    names: Callable[[], list[Any]],
    metadata: CorpusMetadata,
    keeps_tags: bool,
) -> tuple[Tags, int, int, str | None]:
    """Count the documents, tokens and tags in `batches`.

    Return the tags (empty unless `keeps_tags`), the number of documents, the number of tokens, and
    the tokenizer's name. `names` returns the tags that have negative codes. It is a function
    because that list is complete only after the batches have been read.
    """
    codes, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int16)]
    tag_counts, last_tag_counts = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    documents = tokens = 0
    for batch in batches:
        documents += batch.document_count
        tokens += len(batch.tokens)
        if keeps_tags:
            codes.append(batch.tags.copy())  # a view would keep the whole block in memory
            lengths.append(np.repeat(batch.lengths, batch.tag_counts).astype(np.int16))
            tag_counts.append(batch.tag_counts.astype(np.int32))
            last_tag_counts.append(tag_counts[-1][batch.is_last])
    if not keeps_tags:
        return Tags.none(), documents, tokens, metadata.tokenizer
    # Viewed as unsigned, the codes -1, -2, ... sort after the int tags, but in reverse. `order`
    # puts them back in order of first appearance.
    distinct, rows = np.unique(np.concatenate(codes).view(np.uint64), return_inverse=True)
    n_numbers = len(distinct) - len(names())
    order = np.r_[:n_numbers, len(distinct) - 1 : n_numbers - 1 : -1]
    all_lengths = np.concatenate(lengths)
    word_counts = np.bincount(rows, all_lengths, len(distinct)).astype(np.int64)
    # A long document comes in several pieces, and must be counted only once.
    ends_document = all_lengths < PIECE_TOKENS
    doc_counts = np.bincount(rows, ends_document, len(distinct)).astype(np.int64)
    document_hashes = np.concatenate([np.empty(0, np.int64), *metadata.hashes])
    hashes = np.zeros(len(distinct), np.int64)
    hash_per_tag = np.repeat(document_hashes, np.concatenate(last_tag_counts))
    np.add.at(hashes, rows[ends_document], hash_per_tag)
    is_label = np.zeros(len(distinct), bool)
    if has_multiple_tags := bool(max(counts.max(initial=0) for counts in tag_counts) > 1):
        is_label = find_labels(rows, np.concatenate(tag_counts, dtype=np.int64), doc_counts)
    numbers = distinct[:n_numbers]
    dtype: Any = np.int32 if numbers.max(initial=0) < 2**30 else np.int64  # to save memory
    tags = Tags(
        numbers.astype(dtype), names(),
        word_counts[order], doc_counts[order], hashes[order], is_label[order], has_multiple_tags,
        metadata.is_untagged, metadata.has_ids, metadata.table_options, metadata.columns,
    )  # fmt: skip
    return tags, documents, tokens, metadata.tokenizer


def count_corpus(
    reader: Reader,
    max_vocab_size: int | None = None,
    trim_rule: TrimRule = None,
    keeps_tags: bool = True,
) -> CorpusCounts:
    """Read a corpus once, and count its words, documents and, if `keeps_tags`, its tags."""
    counter = _PruningCounter(max_vocab_size, trim_rule) if max_vocab_size else None
    lexicon = Lexicon({} if counter else None, CorpusMetadata())
    with contextlib.closing(reader.read(lexicon, counter)) as batches:
        totals = tally(batches, lambda: lexicon.tag_names, lexicon.metadata, keeps_tags)
    if counter:
        return CorpusCounts(
            list(counter.counts), np.fromiter(counter.counts.values(), np.int64), *totals
        )
    return CorpusCounts(lexicon.words, lexicon.counts, *totals)
