"""``gensim-jose export``: write word or document vectors in formats that other programs read."""

from __future__ import annotations

import contextlib
import logging
import re
from argparse import Namespace
from typing import Any

from gensim_jose.cli import models, output
from gensim_jose.core import display
from gensim_jose.core.batch import Floats
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables import writing
from gensim_jose.plugin.interface import model2vec
from gensim_jose.plugin.texts import reading
from gensim_jose.storage import arrays, files, kinds
from gensim_jose.storage.locations import (
    display_name,
    extended,
    format_suffix,
    local_path,
    refuse_overwriting,
)

logger = logging.getLogger(__name__)

_FORMAT_BY_SUFFIX = {".npy": "npy", ".bin": "word2vec-binary"}
_PROJECTOR_FILES = ("projector_config.pbtxt", "vectors.tsv", "metadata.tsv")
# The formats that are written as a folder, with the names of their files.
_FOLDER_FORMATS = {"projector": _PROJECTOR_FILES, "model2vec": model2vec.FILES}
_PROJECTOR_CONFIG = (
    b'embeddings {\n  tensor_path: "vectors.tsv"\n  metadata_path: "metadata.tsv"\n}\n'
)


def keys_file_of(target: str) -> str:
    """Return the name of the .keys.json file for a .npy file. A URL keeps its query string."""
    return re.sub(r"(\.npy)?(\?[\w-]+=.*)?$", r".keys.json\2", target, count=1)


def write_npy(target: str, keys: list[Any], vectors: Floats) -> None:
    """Write the vectors as a .npy file, and their words or ids as a JSON list beside it."""
    with files.writing(keys_file_of(target)) as keys_file, files.writing(target) as vectors_file:
        keys_file.write(output.to_json(keys).encode())
        keys_file.flush()  # If the disk is full, fail before either file is moved into place.
        arrays.write(vectors_file, vectors)


def _write_projector(folder: str, keys: list[Any], vectors: Floats, previews: list[str]) -> None:
    """Write the files for TensorFlow's Embedding Projector. `previews` may be an empty list."""
    if path := local_path(folder):
        path.mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:
        config, tensor, metadata = (
            stack.enter_context(files.writing(extended(folder, f"/{name}")))
            for name in _PROJECTOR_FILES
        )
        # The projector expects a header only if there are several columns. It skips blank lines,
        # so a blank key is written as "_".
        rows = [[display.plain(key).strip() or "_"] for key in keys]
        if any(previews):
            rows = [
                ["id", "preview"],
                *([*row, display.plain(text)] for row, text in strict_zip(rows, previews)),
            ]
        metadata.writelines(("\t".join(row) + "\n").encode() for row in rows)
        writing.write_table(tensor, vectors, "\t")
        config.write(_PROJECTOR_CONFIG)
        tensor.flush()


def run(options: Namespace) -> None:
    target = options.output
    file_format = options.format or _FORMAT_BY_SUFFIX.get(format_suffix(target), "word2vec")
    if not options.format and format_suffix(target) in (".csv", ".tsv", ".json", ".jsonl"):
        raise ValueError(
            f"export has no format for the suffix {format_suffix(target)}; choose a --format, or "
            "use the suffix .txt, .bin or .npy"
        )
    if file_format in _FOLDER_FORMATS:
        for file in _FOLDER_FORMATS[file_format]:
            refuse_overwriting(options.model, extended(target, f"/{file}"))
            kinds.refuse_other_kind(extended(target, f"/{file}"), None)
    else:
        for file in (target, keys_file_of(target)) if file_format == "npy" else (target,):
            models.check_output(file, options.model)
    if file_format == "model2vec" and options.vectors == "documents":
        raise ValueError("the format model2vec cannot store document vectors; omit --vectors")
    model = models.load(options)
    vectors = model.wv if options.vectors == "words" else model.dv
    exported = vectors.for_export()
    keys = exported.index_to_key
    if vectors is model.dv and (count := int((model.dv.is_wordless & model.dv.is_in_use).sum())):
        logger.warning("%i documents have no known word, so their vectors are zeros", count)
    if file_format == "npy":
        write_npy(target, keys, exported.vectors)
    elif file_format == "model2vec":
        model.save_model2vec_format(target)
    elif file_format == "projector":
        has_previews = options.previews and vectors is model.dv
        previews = reading.previews(model, model.dv, model.dv.rows_of(keys)) if has_previews else []
        _write_projector(target, keys, exported.vectors, previews)
    else:
        vectors.save_word2vec_format(target, binary=file_format == "word2vec-binary")
    name = display_name(target)
    result = {"output": name, "format": file_format, "vectors": len(keys)}
    output.print_result(
        options, result, [f"wrote {len(keys):,} {options.vectors} to {name} as {file_format}"]
    )
