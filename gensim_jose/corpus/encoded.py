"""Stores a corpus as token ids, temporarily for training or permanently in a file."""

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
from gensim_jose.corpus.metadata import CorpusMetadata
from gensim_jose.corpus.originals import Original
from gensim_jose.corpus.readers import Reader, ReadOptions, reader_for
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
# A temporary corpus moves from memory to a file when it grows past this size.
MEMORY_BYTES = 24 << 20

# A file consists of a header (magic bytes and format version), the blocks, the index as compressed
# JSON, and a footer with the index's position.
_MAGIC = kinds.ENCODED_CORPUS_START
_HEADER = struct.Struct("<8sQ")
_FOOTER = struct.Struct("<Q")
# The fields of ``CorpusMetadata`` that are stored in the index.
_METADATA_FIELDS = ("tokenizer", "is_untagged", "has_ids", "table_options", "columns")


@dataclass
class Contents:
    """The data of an ``EncodedCorpus``: its blocks of token ids, its words and its tags."""

    store: BlockStore
    words: list[Any]  # indexed by token id
    counts: Indices  # the frequency of each word
    tag_names: list[Any]  # the tags whose codes are -1, -2 and so on
    metadata: CorpusMetadata
    documents: int
    has_model_ids: bool  # the token ids are a model's rows, and `words` is empty
    # The result of `tags()`, cached from counting until training uses it.
    tags_for_training: Tags | None = None

    @classmethod
    def from_index(
        cls,
        stream: IO[bytes],
        index: dict[str, Any],
        name: str,
        metadata: CorpusMetadata,
        has_model_ids: bool,
    ) -> Contents:
        """Open the blocks in `stream` that `index` describes. `name` is for error messages."""
        store = BlockStore(stream, [Block(*block) for block in index["blocks"]], name)
        counts = np.asarray(index["counts"], np.int64)
        return cls(
            store,
            index["words"],
            counts,
            index["tags"],
            metadata,
            index["documents"],
            has_model_ids,
        )

    def append(self, batch: Batch) -> None:
        self.store.append(batch)
        self.documents += batch.document_count

    def tags(self) -> Tags:
        """Read all blocks, and return the distinct tags with their statistics."""
        metadata = self.metadata
        if not self.has_model_ids:  # the hashes can be recomputed, so free their memory
            metadata = replace(metadata, hashes=metadata.hashes or list(self._compute_hashes()))
            self.metadata.hashes = []
        return tally(self.store, lambda: self.tag_names, metadata, keeps_tags=True)[0]

    def token_lists(self) -> Iterator[list[Any]]:
        """Yield each document as a list of words."""
        document: list[Any] = []
        for batch in self.store:
            for piece, is_last in zip(np.split(batch.tokens, batch.offsets[1:-1]), batch.is_last):
                document += map(self.words.__getitem__, piece.tolist())
                if is_last:
                    yield document
                    document = []

    def _compute_hashes(self) -> Iterator[Hashes]:
        """Yield the hashes of the documents that end in each block."""
        word_hashes, partial_hash = hash_words(self.words), EMPTY_HASH
        for batch in self.store:
            ends = batch.offsets[1:][batch.is_last]
            offsets = np.concatenate([[0], ends, [len(batch.tokens)]], dtype=np.int64)
            hashes = hash_documents(word_hashes, batch.tokens, offsets, partial_hash)
            partial_hash = hashes[-1]
            yield hashes[:-1]


def _encode(reader: Reader, lexicon: Lexicon, stream: IO[bytes]) -> dict[str, Any]:
    """Write a reader's batches to `stream` as blocks, and return the corpus's index."""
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
        **{name: getattr(lexicon.metadata, name) for name in _METADATA_FIELDS},
    }


def _index_to_json(index: dict[str, Any]) -> bytes:
    for key in (*index["words"], *index["tags"]):
        if not isinstance(key, (str, int, np.integer)):
            raise TypeError(f"an EncodedCorpus stores only str and int words and tags, not {key!r}")
    return json.dumps(index, default=lambda value: value.tolist()).encode()


def _read_index(stream: IO[bytes], name: str) -> dict[str, Any]:
    """Check the file's header, and return its index with the format version added."""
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


def _infer_version_1_metadata(contents: Contents, index: dict[str, Any]) -> None:
    """Infer `is_untagged` and `has_ids`, which format version 1 did not store.

    That version tagged a file's lines with their numbers, as if the user had supplied those tags.
    """
    tags, metadata = contents.tags(), contents.metadata
    is_numbered = np.array_equal(tags.numbers, np.arange(contents.documents))
    is_raw_text = bool(metadata.tokenizer) and len(tags) == contents.documents
    metadata.is_untagged = bool(index.get("opening")) or (is_raw_text and is_numbered)
    metadata.has_ids = is_raw_text and not len(tags.numbers)


class EncodedCorpus:
    """A corpus stored on disk as token ids, so that it is parsed once and trained on many times.

    Pass it wherever ``JoSE`` takes documents. It stores every word with its count, so it works
    with any ``min_count`` and any model's vocabulary. ``len`` gives the number of documents.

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

    # Reads the original documents again, if they are still available.
    read_originals: Callable[[], Iterable[Original]] | None = None

    def __init__(self, path: Location) -> None:
        self._path = self._require_local_path(path).absolute()
        with contextlib.ExitStack() as on_error:
            stream = on_error.enter_context(windows.open_file(self._path))
            index = _read_index(stream, os.fspath(path))
            metadata = CorpusMetadata(
                **{name: index[name] for name in _METADATA_FIELDS if name in index}
            )
            self.contents = Contents.from_index(stream, index, os.fspath(path), metadata, False)
            if index["version"] == 1:
                _infer_version_1_metadata(self.contents, index)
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
            The local file to write. It is replaced atomically.
        documents : iterable, optional
            The corpus, as for :class:`JoSE`. A generator is allowed.
        corpus_file : str, os.PathLike or a list of them, optional
            Text files with one document on each line, to read instead of `documents`.
        tokenizer : str, optional
            The name of the tokenizer that splits text, as for :class:`JoSE`.
        encoding : str, optional
            The encoding of `corpus_file`. By default UTF-8, or what a byte-order mark says.
        transport_params : dict, optional
            Passed to smart_open when `corpus_file` is a URL.

        Returns
        -------
        EncodedCorpus
            The new corpus, open for reading.
        """
        target = cls._require_local_path(path)
        read_options = ReadOptions.checked(
            tokenizer, encoding=encoding, transport_params=transport_params, workers=None
        )
        reader = reader_for(documents, corpus_file, replace(read_options, temp_dir=target.parent))
        if not files.is_replaceable(target):
            raise ValueError(f"{target} is not a regular file; name a file to write")
        kinds.refuse_other_kind(target, kinds.ENCODED_CORPUS)
        # Both a TableCorpus's reader and a FileReader list their input files as `locations`.
        for source in getattr(getattr(documents, "reader", reader), "locations", ()):
            refuse_overwriting(source, target)
        with atomic.replacing(target) as temporary, open(temporary, "wb") as stream:
            stream.write(_HEADER.pack(_MAGIC, FORMAT_VERSION))
            index = _index_to_json(_encode(reader, Lexicon(), stream))
            footer = _FOOTER.pack(stream.tell())
            stream.write(zlib.compress(index, 1) + footer)
        return cls(target)

    @staticmethod
    def _require_local_path(path: Location) -> Path:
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
    """An encoded corpus in memory or, past ``MEMORY_BYTES``, in an anonymous temporary file.

    `known` maps a model's words to their rows. If it is given, those rows are the token ids, and no
    words are stored.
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
        self.contents = Contents.from_index(
            stream, index, "the temporary corpus", lexicon.metadata, known is not None
        )
        weakref.finalize(self, stream.close)
