"""A corpus as token ids: temporary during training, or kept on disk."""

from __future__ import annotations

import contextlib
import json
import os
import struct
import weakref
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from gensim_jose import arguments, files
from gensim_jose.batch import Batch, Indices
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.readers import DocumentReader, Reader, reader_for
from gensim_jose.corpus.store import Block, BlockStore, write_blocks
from gensim_jose.files import Location, TransportParams
from gensim_jose.parallel import usable_cores

FORMAT_VERSION = 1
MEMORY_BYTES = 24 << 20

# The file: header, blocks, an index as compressed JSON, and the index's position.
_MAGIC = b"JoSEcorp"
_HEADER = struct.Struct("<8sQ")
_FOOTER = struct.Struct("<Q")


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
    }


def _as_json(index: dict[str, Any]) -> bytes:
    for key in (*index["words"], *index["tags"]):
        if not isinstance(key, str | int | np.integer):
            raise TypeError(f"an EncodedCorpus holds only str and int words and tags, not {key!r}")
    return json.dumps(index, default=lambda value: value.tolist()).encode()


def _read_index(stream: IO[bytes], name: str) -> dict[str, Any]:
    header = stream.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise ValueError(f"{name} is not an encoded corpus; make one with EncodedCorpus.build")
    version = _HEADER.unpack(header)[1]
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{name} has format version {version}, newer than this release reads "
            f"({FORMAT_VERSION}); upgrade gensim-jose"
        )
    end = stream.seek(-_FOOTER.size, os.SEEK_END)
    start = min(_FOOTER.unpack(stream.read())[0], end)
    stream.seek(start)
    try:
        index: dict[str, Any] = json.loads(zlib.decompress(stream.read(end - start)))
    except zlib.error:
        raise ValueError(f"{name} is truncated or damaged; encode it again") from None
    return index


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

    def __init__(self, path: Location) -> None:
        self._path: Path | None = self._local(path).absolute()
        with contextlib.ExitStack() as on_error:
            stream = on_error.enter_context(open(self._path, "rb"))
            self._attach(stream, _read_index(stream, os.fspath(path)), os.fspath(path))
            on_error.pop_all()

    @classmethod
    def build(
        cls,
        path: Location,
        documents: Iterable[Any] | None = None,
        *,
        corpus_file: Location | list[Location] | None = None,
        tokenizer: str = "spaces",
        encoding: str | None = None,
        transport_params: TransportParams = None,
    ) -> EncodedCorpus:
        """Encode a corpus in one pass, and write it to `path`.

        Parameters
        ----------
        path : str or os.PathLike
            The local file to write. It appears whole or not at all.
        documents : iterable of TaggedDocument, optional
            The corpus. A generator will do.
        corpus_file, tokenizer, encoding, transport_params : optional
            Text files in place of `documents`, as for :class:`JoSE`.

        Returns
        -------
        EncodedCorpus
        """
        target = cls._local(path)
        arguments.checked(tokenizer=tokenizer, encoding=encoding, transport_params=transport_params)
        reader = reader_for(
            documents,
            corpus_file,
            encoding,
            transport_params,
            target.parent,
            usable_cores(),
            tokenizer,
        )
        for source in getattr(reader, "locations", ()):
            files.refuse_overwriting(source, target)
        with files.replacing(target) as stream:
            stream.write(_HEADER.pack(_MAGIC, FORMAT_VERSION))
            found = _encode(reader, Lexicon(), stream)
            index = _as_json({**found, "tokenizer": None if corpus_file is None else tokenizer})
            footer = _FOOTER.pack(stream.tell())
            stream.write(zlib.compress(index, 1) + footer)
        return cls(target)

    @classmethod
    def _temporary(
        cls, reader: Reader, temp_dir: Location | None, known: dict[Any, int] | None = None
    ) -> EncodedCorpus:
        """Encode into memory and, past a threshold, a file that has no name to leave behind.

        Given the `known` words of a model, the ids are that model's and no words are kept.
        """
        corpus = cls.__new__(cls)
        with contextlib.ExitStack() as on_error:
            stream = files.scratch_file(MEMORY_BYTES, temp_dir)
            on_error.callback(_discard, stream)
            corpus._attach(stream, _encode(reader, Lexicon(known), stream), "the temporary corpus")
            on_error.pop_all()
        corpus._path, corpus._has_model_ids = None, known is not None
        return corpus

    @classmethod
    def _appendable(cls, temp_dir: Location | None) -> EncodedCorpus:
        """Start a temporary corpus of batches that are in a model's terms already."""
        return cls._temporary(DocumentReader([]), temp_dir, known={})

    def _append(self, batch: Batch) -> None:
        self._store.append(batch)
        self._documents += batch.document_count
        self.total_words += len(batch.tokens)

    @staticmethod
    def _local(path: Location) -> Path:
        local = files.local_path(path)
        if local is None:
            raise ValueError(f"an EncodedCorpus needs a local path, not {files.display_name(path)}")
        return local

    def _attach(self, stream: IO[bytes], index: dict[str, Any], name: str) -> None:
        self._store = BlockStore(stream, [Block(*block) for block in index["blocks"]], name)
        self._words: list[Any] = index["words"]
        self._counts: Indices = np.asarray(index["counts"], np.int64)
        self._tag_names: list[Any] = index["tags"]
        self._documents: int = index["documents"]
        self._tokenizer: str | None = index.get("tokenizer")
        self._has_model_ids = False
        self.total_words = sum(block.tokens for block in self._store.blocks)
        weakref.finalize(self, self._store.close)

    def __len__(self) -> int:
        return self._documents

    def __reduce__(self) -> tuple[type[EncodedCorpus], tuple[Path | None]]:
        return type(self), (self._path,)

    def close(self) -> None:
        """Close the file. Leaving a ``with`` block does so too."""
        self._store.close()

    def __enter__(self) -> EncodedCorpus:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _discard(stream: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # on a full disk, closing fails again as it flushes
        stream.close()
