"""Counting a corpus, and giving its words and tags their rows."""

from __future__ import annotations

import contextlib
import logging
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gensim.utils import prune_vocab

from gensim_jose import sphere, weights
from gensim_jose.batch import PIECE_TOKENS, Batch, Floats, Indices
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.lexicon import Lexicon, look_up
from gensim_jose.corpus.readers import Reader
from gensim_jose.keyed_vectors import Vectors
from gensim_jose.parallel import map_ahead, release_free_memory

logger = logging.getLogger(__name__)

TrimRule = Callable[[str, int, int], int] | None


@dataclass
class Tags:
    """A corpus's distinct tags: int tags in ascending order, then the others as they came."""

    numbers: Indices
    names: list[Any]
    word_counts: Indices
    doc_counts: Indices

    def __len__(self) -> int:
        return len(self.word_counts)


@dataclass
class Census:
    """What one pass over a corpus finds."""

    words: list[Any]
    counts: Indices
    tags: Tags
    documents: int
    tokens: int

    def raw_vocab(self) -> dict[Any, int]:
        return defaultdict(int, zip(self.words, self.counts.tolist(), strict=True))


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


def _tally(batches: Iterable[Batch], names: Callable[[], list[Any]]) -> tuple[Tags, int, int]:
    """Return the tags, the number of documents and the number of tokens."""
    codes, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int16)]
    documents = tokens = 0
    for batch in batches:
        codes.append(batch.tags.copy())  # a view would keep the whole block
        lengths.append(np.repeat(batch.lengths, batch.tag_counts).astype(np.int16))
        documents += batch.document_count
        tokens += len(batch.tokens)
    # As unsigned numbers the codes -1, -2, ... follow the int tags, in reverse.
    distinct, rows = np.unique(np.concatenate(codes).view(np.uint64), return_inverse=True)
    n_numbers = len(distinct) - len(names())
    order = np.r_[:n_numbers, len(distinct) - 1 : n_numbers - 1 : -1]
    all_lengths = np.concatenate(lengths)
    word_counts, doc_counts = (
        np.bincount(rows, amounts, len(distinct)).astype(np.int64)[order]
        for amounts in (all_lengths, all_lengths < PIECE_TOKENS)
    )
    numbers = distinct[:n_numbers].astype(np.int64)
    return Tags(numbers, names(), word_counts, doc_counts), documents, tokens


def take_census(
    source: Reader | EncodedCorpus, max_vocab_size: int | None = None, trim_rule: TrimRule = None
) -> Census:
    if isinstance(source, EncodedCorpus):
        tally = _tally(source._store, lambda: source._tag_names)
        return Census(source._words, source._counts, *tally)
    counter = _PruningCounter(max_vocab_size, trim_rule) if max_vocab_size else None
    lexicon = Lexicon({} if counter else None)
    with contextlib.closing(source.read(lexicon, counter)) as batches:
        tally = _tally(batches, lambda: lexicon.tag_names)
    if counter:
        return Census(list(counter.counts), np.fromiter(counter.counts.values(), np.int64), *tally)
    return Census(lexicon.words, lexicon.counts, *tally)


def tag_rows(dv: Vectors, codes: Indices, named_rows: Indices) -> Indices:
    """Turn a lexicon's tag codes into rows of `dv`, or -1."""
    is_number = codes >= 0
    rows = np.empty(len(codes), np.int64)
    rows[is_number] = dv.rows_of(codes[is_number])
    rows[~is_number] = named_rows[-1 - codes[~is_number]]
    return rows


def rows_of_names(dv: Vectors, names: Sequence[Any]) -> Indices:
    return look_up(dv.key_to_index, names, len(names)).astype(np.int64)


def register_tags(dv: Vectors, tags: Tags) -> None:
    """Append the new tags to `dv`'s keys, and add up every tag's counts."""
    rows = np.concatenate([dv.rows_of(tags.numbers), rows_of_names(dv, tags.names)])
    new, before = np.flatnonzero(rows < 0), len(dv)
    rows[new] = before + np.arange(len(new))
    numbers = tags.numbers[new[new < len(tags.numbers)]]
    if np.array_equal(numbers, rows[new[: len(numbers)]]):
        dv.append_tags(range(before, before + len(numbers)))
    else:
        logger.warning(
            "the int tags are not 0, 1, 2 and so on. Look a document up as dv[tag]; "
            "its row in dv.vectors is dv.get_index(tag)."
        )
        dv.append_tags(numbers.tolist())
    dv.append_tags([tags.names[index] for index in new[len(numbers) :] - len(tags.numbers)])
    dv.allocate_vecattrs(["word_count", "doc_count", "is_wordless"], [int, int, bool])
    dv.expandos["is_wordless"][before:] = True  # until training sees a known word
    dv.expandos["word_count"][rows] += tags.word_counts
    dv.expandos["doc_count"][rows] += tags.doc_counts


@contextlib.contextmanager
def all_or_nothing(model: Any, update: bool, dry_run: bool = False) -> Iterator[None]:
    """Put a model's vocabulary back as it was if building the new one fails, or is a trial."""
    keep_keys = update or dry_run or not len(model.wv)
    saved = [(model, dict(vars(model)))] + [
        (vectors, vars(vectors.copy_keys()) if keep_keys else dict(vars(vectors)))
        for vectors in (model.wv, model.dv)
    ]
    succeeded = False
    try:
        yield
        succeeded = True
    finally:
        if dry_run or not succeeded:
            for owner, state in saved:
                owner.__dict__ = state


def _start_over(model: Any) -> None:
    for vectors in (model.wv, model.dv):
        vars(vectors).update(vars(Vectors(vectors.vector_size)), has_moved_ints=False, _room={})
        if np.size(getattr(vectors, "vectors_lockf", 1)) != 1:
            vectors.vectors_lockf = np.ones(1, np.float32)
    model.syn1neg = np.empty((0, model.vector_size), np.float32)
    model.epoch_losses, model.train_count, model.min_alpha_yet_reached = [], 0, model.alpha
    model._tables, model._previews = None, {}


def make_room(model: Any, update: bool) -> None:
    """Prepare for new words: added to the model's own, or in their place."""
    if update and not len(model.wv):
        raise RuntimeError("update=True needs a vocabulary to update; first call it without")
    if not update and len(model.wv):
        if model.train_count:
            logger.warning("building a new vocabulary discards all training; update=True keeps it")
        _start_over(model)
    if not update:
        scanned = model._scanned_tags
        documents = scanned["doc_counts"].sum() if scanned else model.corpus_count
        tokens = scanned["word_counts"].sum() if scanned else sum(model.raw_vocab.values())
        model._mean_length = float(tokens / max(documents, 1))
    else:  # words that were appended to wv by hand have no count
        model.wv.allocate_vecattrs(["count"], [int])
        np.maximum(model.wv.expandos["count"], 1, out=model.wv.expandos["count"])
    model._unfinished = None


def copy_from(model: Any, other: Any) -> None:
    """Replace a model's words and tags with copies of another's, without their vectors."""
    keys = Vectors.copy_keys(other.wv), Vectors.copy_keys(other.dv)
    _start_over(model)
    for ours, theirs in zip((model.wv, model.dv), keys, strict=True):
        for name in ("index_to_key", "key_to_index", "expandos", "has_moved_ints"):
            setattr(ours, name, getattr(theirs, name))
    if (
        not isinstance(other.dv, Vectors)
        and len(other.dv) - len(other.dv.key_to_index) > other.corpus_count
    ):
        logger.warning("the Doc2Vec has rows for int tags that never existed; build_vocab has none")
    model.corpus_count, model.corpus_total_words = other.corpus_count, other.corpus_total_words
    model._mean_length = (other.corpus_total_words or 0) / max(other.corpus_count or 0, 1)
    model._unfinished = model._scanned_tags = None


def _memory_bytes() -> float:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError):  # Windows does not overcommit: allocating will fail
        return math.inf


def refuse_what_cannot_fit(model: Any, tags: int, remedy: str) -> None:
    needed = 4 * model.vector_size * (2 * len(model.wv) + tags)
    available = _memory_bytes()
    if needed > available:
        raise MemoryError(
            f"{len(model.wv):,} words and {tags:,} tags at vector_size="
            f"{model.vector_size} need {needed / 1e9:,.1f} GB, and this machine has "
            f"{available / 1e9:,.1f} GB. {remedy}"
        )


def _grown(model: Any, old: Any, rows: int, stream: int) -> Floats:
    """Return `old` with random rows added."""
    if len(old) == rows:
        return old  # type: ignore[no-any-return]
    matrix = np.empty((rows, model.vector_size), np.float32)
    if len(old):
        matrix[: len(old)] = old
    sphere.fill_random(
        matrix[len(old) :], [model.seed, stream, len(old)], weights.POLE * model.refine
    )
    return matrix


def grow_locks(vectors: Vectors, before: int, size: int) -> None:
    """Leave new rows unlocked, where each row has its own lock."""
    locks = np.asarray(getattr(vectors, "vectors_lockf", 1))
    if locks.shape == (before,) and before > 1:
        vectors.vectors_lockf = vectors.extended("locks", locks, size, fill=1)


def _start_from(pretrained: Any, model: Any, first: int) -> None:
    found = [
        (row, word)
        for row, word in enumerate(model.wv.index_to_key[first:], first)
        if word in pretrained.key_to_index
    ]
    rows = np.array([row for row, _ in found], np.int64)
    start = np.array([pretrained[word] for _, word in found], np.float32)
    start = start.reshape(len(found), model.vector_size)
    if (bad := sphere.first_bad_row(start)) is not None:
        raise ValueError(f"the pretrained vector of {found[bad][1]!r} is not finite; remove it")
    usable = start.any(axis=1)
    sphere.normalise(start)
    model.wv.vectors[rows[usable]] = model.syn1neg[rows[usable]] = start[usable]
    level = logging.INFO if usable.any() or first else logging.WARNING
    logger.log(level, "pretrained has %i of %i new words", usable.sum(), len(model.wv) - first)


def add_missing_rows(model: Any) -> None:
    """Give every key that has no vector yet a starting one."""
    refuse_what_cannot_fit(model, len(model.dv), "Lower vector_size, or raise min_count.")
    wv, dv = model.wv, model.dv
    old_words = len(wv.vectors)
    release_free_memory()
    old = [wv.vectors, getattr(model, "syn1neg", ()), dv.vectors]
    sizes = [len(wv), len(wv), len(dv)]
    for vectors in (wv, dv):
        grow_locks(vectors, len(vectors.vectors), len(vectors))
        vectors.allocate_vecattrs()
    wv.vectors, model.syn1neg, dv.vectors = map_ahead(
        lambda stream: _grown(model, old[stream], sizes[stream], stream), range(3), 3
    )
    if model._pretrained is not None:
        _start_from(model._pretrained, model, old_words)
    if len(wv):
        model._centre = weights.centre_of(model)
    model._clear_post_train()
