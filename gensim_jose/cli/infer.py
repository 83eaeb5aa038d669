"""``gensim-jose infer``"""

from __future__ import annotations

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gensim_jose.cli import export, inputs, models, output
from gensim_jose.storage import files

logger = logging.getLogger(__name__)


def _kind(target: str) -> str:
    kind = files.format_suffix(target)
    if kind not in (".npy", ".csv", ".tsv", ".jsonl"):
        raise ValueError("the output's name must end in .npy, .csv, .tsv or .jsonl")
    return kind


def run(options: Namespace) -> None:
    if bool(options.inputs) == bool(options.text):
        raise ValueError("give either input files or --text")
    kind = options.output and _kind(options.output)
    for target in (options.output, export.keys_file(options.output) if kind == ".npy" else None):
        models.check_output(target, options.model, *options.inputs)
    model = models.load(options)
    model.workers = options.workers
    ids: list[Any] = []

    def documents() -> Iterator[list[str]]:
        records = (
            enumerate([text] for text in options.text) if options.text else inputs.texts(options)
        )
        for tag, (text,) in records:
            ids.append(tag)
            yield model.tokenize(text)

    vectors = model.infer_vectors(documents())
    if blank := int((~vectors.any(axis=1)).sum()):
        logger.warning("%i of %i documents have no known word, and get zeros", blank, len(ids))
    pairs = zip(ids, vectors, strict=True)
    objects = (output.to_json({"id": tag, "vector": vector}) for tag, vector in pairs)
    rows = ([output.cell(tag), *vector] for tag, vector in pairs)
    if not kind:
        if options.json:
            print("[", ",\n".join(objects), "]", sep="")
        else:
            models.write_table(sys.stdout.buffer, rows, "\t")
        return
    if kind == ".npy":
        export.write_npy(options.output, ids, vectors)
    else:
        with files.writing(options.output) as stream:
            if kind == ".jsonl":
                stream.writelines(f"{line}\n".encode() for line in objects)
            else:
                for part in ([["id", *(f"v{n}" for n in range(model.vector_size))]], rows):
                    models.write_table(stream, part, "," if kind == ".csv" else "\t")
    name = files.display_name(options.output)
    output.show(
        options, {"output": name, "vectors": len(ids)}, [f"wrote {len(ids):,} vectors to {name}"]
    )
