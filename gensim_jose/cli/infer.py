"""``gensim-jose infer``"""

from __future__ import annotations

import itertools
import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gensim_jose.cli import export, inputs, models, output
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables import values, writing
from gensim_jose.plugin.interface import TEXTS_TO_JUDGE, refuse_raw_text
from gensim_jose.storage import files
from gensim_jose.storage.locations import display_name, format_suffix

logger = logging.getLogger(__name__)


def _kind(target: str) -> str:
    kind = format_suffix(target)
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
    table = inputs.of(options).with_usual_columns(model.dv.table_options)
    ids: list[Any] = []

    def documents() -> Iterator[list[str]]:
        texts = enumerate(options.text) if options.text else inputs.texts(table)
        head = list(itertools.islice(texts, TEXTS_TO_JUDGE))
        if model.embedding.tokenizer is None:
            refuse_raw_text(model, (text for _, text in head))
        for tag, text in itertools.chain(head, texts):
            ids.append(tag)
            words = model.tokenize(text)
            if options.text:
                models.warn_of_unknown_words(model, words)
            yield words

    vectors = model.infer_vectors(documents())
    if blank := int((~vectors.any(axis=1)).sum()):
        logger.warning("%i of %i documents have no known word, and get zeros", blank, len(ids))
    pairs = strict_zip(ids, vectors)
    objects = (output.to_json({"id": tag, "vector": vector}) for tag, vector in pairs)
    separator = "," if kind == ".csv" else "\t"
    rows = ([values.for_delimited(tag, separator), *vector] for tag, vector in pairs)
    if not kind:
        if options.json:
            print("[", ",\n".join(objects), "]", sep="")
        else:
            writing.write_table(sys.stdout.buffer, rows, separator)
        return
    if kind == ".npy":
        export.write_npy(options.output, ids, vectors)
    else:
        with files.writing(options.output) as stream:
            if kind == ".jsonl":
                stream.writelines(f"{line}\n".encode() for line in objects)
            else:
                for part in ([["id", *(f"v{n}" for n in range(model.vector_size))]], rows):
                    writing.write_table(stream, part, separator)
    name = display_name(options.output)
    output.show(
        options, {"output": name, "vectors": len(ids)}, [f"wrote {len(ids):,} vectors to {name}"]
    )
