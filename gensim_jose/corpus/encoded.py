"""A corpus as token ids: temporary during training, or kept on disk."""

from __future__ import annotations

import contextlib
import json
import os
import struct
import weakref
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from gensim_jose.core.batch import Batch, Hashes, Indices
from gensim_jose.corpus.counts import Tags, tally
from gensim_jose.corpus.hashing import EMPTY_HASH, hash_documents, hash_words
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.metadata import Notes
from gensim_jose.corpus.originals import Original
from gensim_jose.corpus.readers import Reader, Reading, reader_for
from gensim_jose.corpus.store import Block, BlockStore, write_blocks
from gensim_jose.storage import atomic, files, kinds, plain, windows
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    local_path,
    refuse_overwriting,
)

FORMAT_VERSION = 2
MEMORY_BYTES = 24 << 20

# The file: header, blocks, an index as compressed JSON, and the index's position.
_MAGIC = kinds.ENCODED_CORPUS_START
_HEADER = struct.Struct("<8sQ")
_FOOTER = struct.Struct("<Q")
# The fields of ``Notes`` that the index may hold.
_NOTES = ("tokenizer", "is_untagged", "has_ids", "table_options", "columns")


@dataclass
class Contents:
    """What an ``EncodedCorpus`` holds."""

    store: BlockStore
    words: list[Any]
    counts: Indices
    tag_names: list[Any]
    notes: Notes
    documents: int
    has_model_ids: bool  # the tokens are a model's rows, and `words` is empty
    tags_for_training: Tags | None = None  # from the census, until a run takes them

    @classmethod
    def of(
        cls, stream: IO[bytes], index: dict[str, Any], name: str, notes: Notes, has_model_ids: bool
    ) -> Contents:
        store = BlockStore(stream, [Block(*block) for block in index["blocks"]], name)
        counts = np.asarray(index["counts"], np.int64)
        return cls(
            store, index["words"], counts, index["tags"], notes, index["documents"], has_model_ids
        )

    def append(self, batch: Batch) -> None:
        self.store.append(batch)
        self.documents += batch.document_count

    def tags(self) -> Tags:
        notes = self.notes
        if not self.has_model_ids:  # the words give the hashes again, so none need be kept
            notes = replace(notes, hashes=notes.hashes or list(self._hashes()))
            self.notes.hashes = []
        return tally(self.store, lambda: self.tag_names, notes, keeps_tags=True)[0]

    def token_lists(self) -> Iterator[list[Any]]:
        document: list[Any] = []
        for batch in self.store:
            for piece, is_last in zip(np.split(batch.tokens, batch.offsets[1:-1]), batch.is_last):
                document += map(self.words.__getitem__, piece.tolist())
                if is_last:
                    yield document
                    document = []

    def _hashes(self) -> Iterator[Hashes]:
        word_hashes, unfinished = hash_words(self.words), EMPTY_HASH
        for batch in self.store:
            ends = batch.offsets[1:][batch.is_last]
            offsets = np.concatenate([[0], ends, [len(batch.tokens)]], dtype=np.int64)
            hashes = hash_documents(word_hashes, batch.tokens, offsets, unfinished)
            unfinished = hashes[-1]
            yield hashes[:-1]


def _encode(reader: Reader, lexicon: Lexicon, stream: IO[bytes]) -> dict[str, Any]:
    """Write a reader's batches to a stream, and return their index."""
    blocks, documents = [], 0
    with contextlib.closing(reader.read(lexicon)) as batches:
        for block, batch in write_blocks(batches, stream):
            blocks.append(block)
            documents += batch.document_count
    return {
        "blocks": blocks,
        "documents": documents,
        "words": lexicon.words,
        "counts": lexicon.counts,
        "tags": lexicon.tag_names,
        **{name: getattr(lexicon.notes, name) for name in _NOTES},
    }


def _as_json(index: dict[str, Any]) -> bytes:
    for key in (*index["words"], *index["tags"]):
        if not isinstance(key, (str, int, np.integer)):
            raise TypeError(f"an EncodedCorpus holds only str and int words and tags, not {key!r}")
    return json.dumps(index, default=lambda value: value.tolist()).encode()


def _read_index(stream: IO[bytes], name: str) -> dict[str, Any]:
    header = stream.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise ValueError(f"{name} is not an encoded corpus; make one with EncodedCorpus.build")
    version = _HEADER.unpack(header)[1]
    plain.check_version(name, version, FORMAT_VERSION)
    end = stream.seek(-_FOOTER.size, os.SEEK_END)
    start = min(_FOOTER.unpack(stream.read())[0], end)
    stream.seek(start)
    try:
        index: dict[str, Any] = json.loads(zlib.decompress(stream.read(end - start)))
    except zlib.error:
        raise ValueError(f"{name} is truncated or damaged; encode it again") from None
    return index | {"version": version}


def _infer_notes_of_version_1(contents: Contents, index: dict[str, Any]) -> None:
    """That version tagged a file's lines with their numbers, and did not say so."""
    tags, notes = contents.tags(), contents.notes
    is_numbered = np.array_equal(tags.numbers, np.arange(contents.documents))
    is_raw_text = bool(notes.tokenizer) and len(tags) == contents.documents
    notes.is_untagged = bool(index.get("opening")) or (is_raw_text and is_numbered)
    notes.has_ids = is_raw_text and not len(tags.numbers)


class EncodedCorpus:
    """A corpus kept on disk as token ids, to be read once and trained on many times.

    Pass it wherever ``JoSE`` takes documents. It holds every word with its count, so it
    serves any ``min_count`` and any model's vocabulary. ``len`` gives its documents.

    Parameters
    ----------
    path : str or os.PathLike
        A local file that :meth:`build` wrote.

    Attributes
    ----------
    total_words : int
        The number of tokens.

    Examples
    --------
    >>> corpus = EncodedCorpus.build("corpus.ids", corpus_file="corpus.txt.gz")  # doctest: +SKIP
    >>> models = [JoSE(corpus, window=window) for window in (2, 5, 10)]  # doctest: +SKIP
    """

    # Reads again what this was encoded from, where that is still at hand.
    read_originals: Callable[[], Iterable[Original]] | None = None

    def __init__(self, path: Location) -> None:
        self._path = self._local(path).absolute()
        with contextlib.ExitStack() as on_error:
            stream = on_error.enter_context(windows.open_file(self._path))
            index = _read_index(stream, os.fspath(path))
            notes = Notes(**{name: index[name] for name in _NOTES if name in index})
            self.contents = Contents.of(stream, index, os.fspath(path), notes, False)
            if index["version"] == 1:
                _infer_notes_of_version_1(self.contents, index)
            on_error.pop_all()
        weakref.finalize(self, stream.close)

    @classmethod
    def build(
        cls,
        path: Location,
        documents: Iterable[Any] | None = None,
        *,
        corpus_file: Location | list[Location] | None = None,
        tokenizer: str | None = None,
        encoding: str | None = None,
        transport_params: TransportParams = None,
    ) -> EncodedCorpus:
        """Encode a corpus in one pass, and write it to `path`.

        Parameters
        ----------
        path : str or os.PathLike
            The local file to write. It appears whole or not at all.
        documents : iterable, optional
            The corpus, as for :class:`JoSE`. A generator will do.
        corpus_file, tokenizer, encoding, transport_params : optional
            As for :class:`JoSE`.

        Returns
        -------
        EncodedCorpus
        """
        target = cls._local(path)
        reading = Reading.checked(
            tokenizer, encoding=encoding, transport_params=transport_params, workers=None
        )
        reader = reader_for(documents, corpus_file, replace(reading, temp_dir=target.parent))
        if not files.is_replaceable(target):
            raise ValueError(f"{target} is not a regular file; name a file to write")
        kinds.refuse_other_kind(target, kinds.ENCODED_CORPUS)
        for source in getattr(getattr(documents, "reader", reader), "locations", ()):
            refuse_overwriting(source, target)
        with atomic.replacing(target) as new, open(new, "wb") as stream:
            stream.write(_HEADER.pack(_MAGIC, FORMAT_VERSION))
            index = _as_json(_encode(reader, Lexicon(), stream))
            footer = _FOOTER.pack(stream.tell())
            stream.write(zlib.compress(index, 1) + footer)
        return cls(target)

    @staticmethod
    def _local(path: Location) -> Path:
        local = local_path(path)
        if local is None:
            raise ValueError(f"an EncodedCorpus needs a local path, not {display_name(path)}")
        return local

    @property
    def total_words(self) -> int:
        return sum(block.tokens for block in self.contents.store.blocks)

    def __len__(self) -> int:
        return self.contents.documents

    def __reduce__(self) -> tuple[type[EncodedCorpus], tuple[Path]]:
        return type(self), (self._path,)

    def close(self) -> None:
        """Close the file. Leaving a ``with`` block does so too."""
        self.contents.store.close()

    def __enter__(self) -> EncodedCorpus:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class TemporaryCorpus(EncodedCorpus):
    """Encoded into memory and, past a threshold, a file that has no name to leave behind.

    Given the `known` words of a model, the ids are that model's and no words are kept.
    """

    def __init__(
        self, reader: Reader, temp_dir: Location | None, known: Mapping[Hashable, int] | None = None
    ) -> None:
        lexicon = Lexicon(known)
        with contextlib.ExitStack() as on_error:
            stream = files.scratch_file(MEMORY_BYTES, temp_dir)
            on_error.callback(files.discard, stream)
            index = _encode(reader, lexicon, stream)
            on_error.pop_all()
        self.contents = Contents.of(
            stream, index, "the temporary corpus", lexicon.notes, known is not None
        )
        weakref.finalize(self, stream.close)
