"""What an index holds: which documents, their words, and whatever else the model lacks."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.core.display import preview_of
from gensim_jose.core.sphere import zero_rows
from gensim_jose.corpus import identity
from gensim_jose.plugin.interface import (
    DocumentRows,
    Documents,
    Inferrer,
    JoSE,
    Matched,
    NewRows,
    Removal,
    hash_tags,
    tagging,
)
from gensim_jose.plugin.texts.counting import WordCounter
from gensim_jose.plugin.texts.info import info_of, is_retraining_of
from gensim_jose.search.keywords import Keywords
from gensim_jose.search.vocabulary import STEM_MARK

logger = logging.getLogger(__name__)

# Gives the texts at some places of a corpus.
Texts = Callable[[Indices], Iterable[str]]


class View(NamedTuple):
    """Which of a collection's documents an index reads from the database."""

    serials: Indices | None = None  # None stands for all, those that are added later included
    hashes: Hashes | None = None
    columns: tuple[str, ...] = ()  # the database holds values of these that the model lacks
    next_serial: int = 0  # the model's, when the index was made


def _repeats(stored: Hashes, found: Matched) -> Mask:
    tags, removed = found.corpus.tags, found.store.removed[:, Removal.TEXT]
    rows = identity.repeated_rows(stored, tags.hashes, tags.word_counts, removed)
    return (rows >= 0) & (rows < len(stored))


class Entries:
    """An entry stands for a document of the model, or for one in the store `own`.

    Rows and vectors are those of `store`, the snapshot that ``follow`` last took.
    """

    def __init__(self, vector_size: int, space: str, keywords: Keywords) -> None:
        self.space, self.keywords = space, keywords
        self.collection_id: str | None = None
        self.view: View | None = None  # if set, the entries are only those of `own`
        self.own = Documents(vector_size)
        self.previews: dict[int, str] = {}  # of own documents, by their serial numbers
        self.serials: Indices = np.empty(0, np.int64)
        self.hashes: Hashes = np.empty(0, np.int64)
        self.is_own: Mask = np.empty(0, bool)
        # Kept values that the model does not have, and None elsewhere.
        self.columns: dict[str, NDArray[Any]] = {}
        self.store: DocumentRows = self.own.snapshot()
        self.rows: Indices = np.empty(0, np.int64)
        # What is derived from all that, by name. Any change empties it.
        self.cache: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.serials)

    # Following the model

    def belongs_to(self, model: JoSE) -> bool:
        is_in_space = model.space == self.space
        return is_in_space or is_retraining_of(model, self.collection_id, self.space)

    def _infer_own_again(self, model: JoSE) -> None:
        """The texts are not at hand, but a vector hardly depends on the order of the words."""
        counts = self.keywords.word_counts().take(self.is_own)
        documents = counts._replace(
            words=[w.removesuffix(STEM_MARK) for w in counts.words]
        ).word_lists()
        vectors = Inferrer(model).of_tokens(documents, model.workers)
        self.own.add_vectors(self.own.index_to_key, vectors, replace=True)

    def follow(self, model: JoSE) -> int:
        """Refuse another model, and drop what this one no longer holds. Returns how much."""
        if (space := model.space) != self.space:
            if not self.belongs_to(model):
                raise ValueError(
                    "this index belongs to another model, or to this one before it was trained "
                    "again: its vectors lie in another space. Make the index anew."
                )
            if len(self.own):
                self._infer_own_again(model)
            self.space, self.cache = space, {}
        self.collection_id = info.id if (info := info_of(model)) else self.collection_id
        earlier, self.store = self.store, model.dv.snapshot()
        if self.store.expandos is not earlier.expandos or self.store.norms is not earlier.norms:
            self.cache = {}
        if self.store.index_to_key is earlier.index_to_key:  # only an append keeps the list
            return 0
        self.rows = self.store.rows_of_serials(self.serials, self.hashes)
        self._find_own_rows()
        is_kept = (self.rows >= 0) & ~self.removed_own(self.store)
        self.keep(is_kept)
        return int(np.count_nonzero(~is_kept))

    def _find_own_rows(self) -> None:
        own = self.is_own
        self.rows[own] = self.own.snapshot().rows_of_serials(self.serials[own], self.hashes[own])
        self.cache = {}

    def removed_own(self, store: DocumentRows) -> Mask:
        """Mark the own documents that the model has held too, and has removed."""
        marks = np.zeros(len(self), bool)
        if len(store.removed) and self.is_own.any():
            pairs = hash_tags(self.own.index_to_key) ^ self.own.hashes
            marks[self.is_own] = np.isin(
                pairs, store.removed[:, Removal.TAG] ^ store.removed[:, Removal.TEXT]
            )
        return marks

    def drop_removed(self, model: JoSE) -> None:
        """Drop only what the model has removed. This works on another model's index too."""
        store = model.dv.snapshot()
        is_gone = np.isin(self.hashes, store.removed[:, Removal.TEXT]) & (self.hashes != 0)
        if self.belongs_to(model):
            is_absent = store.rows_of_serials(self.serials, self.hashes) < 0
            is_gone = is_absent & (is_gone | (self.hashes == 0))
        self.keep(~np.where(self.is_own, self.removed_own(store), is_gone))

    def keep(self, is_kept: Mask) -> None:
        if is_kept.all():
            return
        for serial in self.serials[self.is_own & ~is_kept].tolist():
            self.previews.pop(serial, None)
        self.own.remove(self.own.tags_at(np.flatnonzero(~is_kept[self.is_own])))
        self.own.removed = self.own.removed[:0]
        self.keywords.keep(is_kept)
        self.serials, self.hashes = self.serials[is_kept], self.hashes[is_kept]
        self.is_own, self.rows = self.is_own[is_kept], self.rows[is_kept]
        self.columns = {name: values[is_kept] for name, values in self.columns.items()}
        self._find_own_rows()

    # Reading

    def _entry_of_row(self) -> Indices:
        """For each of the model's rows, and for -1."""
        if "entries" not in self.cache:
            self.cache["entries"] = entries = np.full(len(self.store) + 1, -1)
            entries[self.rows[~self.is_own]] = np.flatnonzero(~self.is_own)
        return self.cache["entries"]  # type: ignore[no-any-return]

    def entry_of(self, tag: Hashable) -> int:
        if (row := self.own.row_of(tag)) >= 0:
            return int(np.flatnonzero(self.is_own)[row])
        return int(self._entry_of_row()[self.store.row_of(tag)])

    def _store_of(self, entry: int) -> DocumentRows:
        return self.own if self.is_own[entry] else self.store

    def tag(self, entry: int) -> Any:
        return self._store_of(entry).index_to_key[self.rows[entry]]

    def column(self, name: str) -> NDArray[Any]:
        if ("column", name) not in self.cache:
            if name not in self.columns and name not in self.store.kept_columns:
                kept = ", ".join(map(repr, self.column_names())) or "none"
                raise ValueError(
                    f"the index keeps no column {name!r}; it has {kept}. Name columns to keep as "
                    "the table is read."
                )
            values = self.columns.get(name, np.full(len(self), None)).copy()
            if name in self.store.kept_columns:
                lacks = ~self.is_own & np.equal(values, None)  # type: ignore[call-overload]
                values[lacks] = self.store.column(name)[self.rows[lacks]]
            self.cache["column", name] = values
        return self.cache["column", name]  # type: ignore[no-any-return]

    def column_names(self) -> list[str]:
        return list(dict.fromkeys([*self.store.kept_columns, *self.columns]))

    def kept_values(self, tag: Hashable) -> dict[str, Any] | None:
        entry = self.entry_of(tag)
        return (
            None if entry < 0 else {name: self.column(name)[entry] for name in self.column_names()}
        )

    def _scales(self) -> Floats:
        """What brings each entry's vector to length 1, or to zeros if it has no known word."""
        if "scales" not in self.cache:
            scales, rows = np.ones(len(self), np.float32), self.rows[~self.is_own]
            scales[~self.is_own] = 1 / self.store.lengths()[rows]
            wordless = np.flatnonzero(~self.is_own)[self.store.is_wordless[rows]]
            scales[wordless] = zero_rows(self.store.vectors[self.rows[wordless]])
            is_whole = not len(self.own) and np.array_equal(rows, np.arange(len(self.store)))
            self.cache.update(
                scales=scales, is_whole=is_whole, is_unit=np.abs(scales - 1).max(initial=0) < 1e-4
            )
        return self.cache["scales"]  # type: ignore[no-any-return]

    def __getitem__(self, entries: Indices) -> Floats:
        """Return some entries' vectors."""
        rows, is_own = self.rows[entries], self.is_own[entries]
        if len(self.own):
            vectors = np.empty((len(rows), self.own.vector_size), np.float32)
            vectors[is_own] = self.own.vectors[rows[is_own]]
            vectors[~is_own] = self.store.vectors[rows[~is_own]]
        else:
            vectors = np.asarray(self.store.vectors).take(rows, axis=0)
        scales = self._scales()
        return vectors if self.cache["is_unit"] else vectors * scales[entries, None]

    def cosines(self, queries: Floats) -> Floats:
        scales, vectors = self._scales(), np.asarray(self.store.vectors)
        if self.cache["is_whole"]:
            products: Floats = queries @ vectors.T
        else:
            products, rows = (
                np.empty((len(queries), len(self)), np.float32),
                self.rows[~self.is_own],
            )
            products[:, self.is_own] = queries @ self.own.vectors.T
            is_few = 4 * len(rows) < len(vectors)
            products[:, ~self.is_own] = (
                queries @ vectors[rows].T if is_few else (queries @ vectors.T)[:, rows]
            )
        if not self.cache["is_unit"]:
            products *= scales
        return products

    # Adding

    def _sort_untagged(self, found: Matched) -> tuple[Indices, Mask]:
        """Return each text's row in the model or -1, and mark those that are indexed already."""
        tags, stored = found.corpus.tags, tagging.text_hashes(self.store)
        is_indexed = self._entry_of_row() >= 0
        # Of several rows with one text, the one that the index lacks is meant.
        rows = identity.rows_of_texts(stored, tags.hashes, ranks=is_indexed[:-1])
        is_repeat = _repeats(stored, found)
        if not len(self) and not is_repeat.any() and 2 * np.count_nonzero(rows >= 0) <= len(rows):
            rows[:] = -1  # another corpus, with a few texts in common
        is_there = is_indexed[rows] & is_repeat
        rows[is_indexed[rows]] = -1
        if len(self.own):
            is_there |= _repeats(self.own.hashes, found)
        return rows, is_there

    def _is_indexed(
        self, found: Matched, documents: Indices, tags: list[Hashable], skips_held: bool
    ) -> Mask:
        """A tag that is held is an error, unless it is on the same text and those are skipped."""
        entries = np.array([self.entry_of(tag) if len(self) else -1 for tag in tags], np.int64)
        held = np.append(self.hashes, 0)[entries]
        is_same = (held == 0) | (held == found.corpus.tags.hashes[found.places[documents]])
        is_there: Mask = (entries >= 0) & is_same & skips_held
        taken = [tags[n] for n in np.flatnonzero((entries >= 0) & ~is_there)[:1]]
        for tag in taken or [tag for tag, count in Counter(tags).most_common(1) if count > 1]:
            raise ValueError(
                f"the index would have the tag {tag!r} twice, and nothing was added. Give each "
                "document a tag of its own; to replace one, remove it first."
            )
        return is_there

    def catch_up(self, model: JoSE, found: Matched, texts: Texts) -> list[Hashable]:
        """Add those of the model's documents that the index lacks, and return their tags."""
        self.follow(model)
        tags, is_there = found.corpus.tags, found.rows < 0
        if tags.is_untagged and len(self.own):
            is_there |= _repeats(self.own.hashes, found)
        held = np.flatnonzero(~is_there)
        if tags.is_untagged:
            taken = self.own.rows_of(self.store.tags_at(found.rows[held]))
            if len(taken := taken[taken >= 0]):
                logger.warning(
                    "%i documents that only the index has get new numbers, since the model has "
                    "given theirs to others", len(taken),
                )  # fmt: skip
                self.own.renumber(taken, max(self.own.next_number, self.store.next_number))
        is_there[held] = self._is_indexed(found, held, self.store.tags_at(found.rows[held]), True)
        return self._append(model, found, found.rows, is_there, texts, False)

    def add(
        self, model: JoSE, found: Matched, texts: Texts, keeps_previews: bool = False
    ) -> list[Hashable]:
        """Return the new entries' tags."""
        self.follow(model)
        if found.corpus.tags.is_untagged:
            rows, is_there = self._sort_untagged(found)
            if len(self.own):  # one of those may have a number that the model has given out since
                held = np.flatnonzero(rows >= 0)
                self._is_indexed(found, held, self.store.tags_at(rows[held]), False)
        else:
            rows, everything = found.rows, np.arange(len(found.rows))
            is_there = self._is_indexed(
                found, everything, found.corpus.tags.at(found.places), False
            )
            if found.store.index_to_key is not self.store.index_to_key:  # the rows have moved since
                serials = np.append(found.store.serials, 0)[rows]
                rows = self.store.rows_of_serials(serials, np.zeros_like(serials))
        return self._append(model, found, rows, is_there, texts, keeps_previews)

    def _append(
        self,
        model: JoSE,
        found: Matched,
        rows: Indices,
        is_there: Mask,
        texts: Texts,
        keeps_previews: bool,
    ) -> list[Hashable]:
        corpus, tags, store = found.corpus, found.corpus.tags, self.store
        is_new, absent = ~is_there, np.flatnonzero(~is_there & (rows < 0))
        is_repeat = not tags.is_untagged or (rows >= 0).any() or is_there.any()
        removed = absent[tagging.was_removed(store, tags, found.places[absent])]
        if len(removed) and (is_repeat or len(removed) == len(rows)):
            logger.warning("left out %i documents that were removed from the model", len(removed))
            is_new[removed] = False
        new, own = np.flatnonzero(is_new), np.flatnonzero(is_new & (rows < 0))
        first, rows = len(self), rows.copy()
        counter = WordCounter(corpus.words, model.embedding.tokenizer)
        self.keywords.add(counter.count(corpus.texts_of(new), texts(new)))
        rows[own] = self._add_own(model, found, own, is_apart=not first and len(own) == len(rows))
        if keeps_previews:
            self.previews.update(
                zip(self.own.serials[rows[own]].tolist(), map(preview_of, texts(own)))
            )
        is_own = np.isin(new, own)
        serials, hashes = np.empty((2, len(new)), np.int64)
        for its, its_store in ((is_own, self.own.snapshot()), (~is_own, store)):
            its_rows = rows[new[its]]
            serials[its] = its_store.serials[its_rows]
            hashes[its] = its_store.hashes[its_rows] * (its_store.doc_counts[its_rows] <= 1)
        self.extend(serials, hashes, is_own, rows[new])
        self.set_columns(
            first, {name: [each[n] for n in new] for name, each in tags.columns.items()}
        )
        return list(map(self.tag, range(first, len(self))))

    def _add_own(self, model: JoSE, found: Matched, own: Indices, is_apart: bool) -> Indices:
        """A corpus that is apart from the model's is numbered from 0."""
        tags, places = found.corpus.tags, found.places[own]
        if not len(own):
            return own
        first = max(self.own.next_number, 0 if is_apart else self.store.next_number)
        keys = range(first, first + len(own)) if tags.is_untagged else tags.at(places)
        vectors = Inferrer(model).of_loaded(found.corpus, own)
        new = NewRows.of_unknown_texts(vectors)._replace(hashes=tags.hashes[places])
        return self.own.insert(keys, new, are_ids=True)

    def extend(self, serials: Indices, hashes: Hashes, is_own: Mask, rows: Indices) -> None:
        self.serials, self.hashes = np.append(self.serials, serials), np.append(self.hashes, hashes)
        self.is_own, self.rows = np.append(self.is_own, is_own), np.append(self.rows, rows)
        blank = np.full(len(rows), None)
        self.columns = {name: np.append(values, blank) for name, values in self.columns.items()}
        self.cache = {}

    def set_columns(self, first: int, columns: Mapping[str, Any]) -> None:
        """Store the kept values of the entries from `first` on, where the model has others."""
        in_model = np.flatnonzero(~self.is_own[first:])
        for name, given in columns.items():
            values = np.fromiter(given, object, len(self) - first)
            if name in self.store.kept_columns:
                stored = self.store.column(name)[self.rows[first:][in_model]]
                values[in_model[values[in_model] == stored]] = None
            if name not in self.store.kept_columns or any(each is not None for each in values):
                self.columns.setdefault(name, np.full(len(self), None))[first:] = values
        self.cache = {}
