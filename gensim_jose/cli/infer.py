"""``gensim-jose infer``: compute vectors for new texts, without changing the model."""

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
from gensim_jose.plugin.interface import TOKENIZER_CHECK_TEXTS, refuse_raw_text
from gensim_jose.storage import files
from gensim_jose.storage.locations import display_name, format_suffix

logger = logging.getLogger(__name__)


def _output_suffix(target: str) -> str:
    suffix = format_suffix(target)
    if suffix not in (".npy", ".csv", ".tsv", ".jsonl"):
        raise ValueError("the output's name must end in .npy, .csv, .tsv or .jsonl")
    return suffix


def run(options: Namespace) -> None:
    if bool(options.inputs) == bool(options.text):
        raise ValueError("give either input files or --text")
    suffix = options.output and _output_suffix(options.output)
    for target in (
        options.output,
        export.keys_file_of(options.output) if suffix == ".npy" else None,
    ):
        models.check_output(target, options.model, *options.inputs)
    model = models.load(options)
    model.workers = options.workers
    table = inputs.from_options(options).with_default_columns(model.dv.table_options)
    ids: list[Any] = []

    def tokenized_documents() -> Iterator[list[str]]:
        """Yield each document's tokens, and append its id to `ids`."""
        texts = enumerate(options.text) if options.text else inputs.read_texts(table)
        first_texts = list(itertools.islice(texts, TOKENIZER_CHECK_TEXTS))
        if model.embedding.tokenizer is None:
            refuse_raw_text(model, (text for _, text in first_texts))
        for tag, text in itertools.chain(first_texts, texts):
            ids.append(tag)
            words = model.tokenize(text)
            if options.text:
                models.warn_of_unknown_words(model, words)
            yield words

    vectors = model.infer_vectors(tokenized_documents())
    if n_wordless := int((~vectors.any(axis=1)).sum()):
        logger.warning(
            "%i of %i documents have no known word, so their vectors are zeros",
            n_wordless,
            len(ids),
        )
    # The two generators share `pairs`. The output's format decides which of them is consumed.
    pairs = strict_zip(ids, vectors)
    json_objects = (output.to_json({"id": tag, "vector": vector}) for tag, vector in pairs)
    separator = "," if suffix == ".csv" else "\t"
    rows = ([values.for_delimited(tag, separator), *vector] for tag, vector in pairs)
    if not suffix:
        if options.json:
            print("[", ",\n".join(json_objects), "]", sep="")
        else:
            writing.write_table(sys.stdout.buffer, rows, separator)
        return
    if suffix == ".npy":
        export.write_npy(options.output, ids, vectors)
    else:
        with files.writing(options.output) as stream:
            if suffix == ".jsonl":
                stream.writelines(f"{line}\n".encode() for line in json_objects)
            else:
                header = ["id", *(f"v{n}" for n in range(model.vector_size))]
                writing.write_table(stream, [header], separator)
                writing.write_table(stream, rows, separator)
    name = display_name(options.output)
    output.print_result(
        options, {"output": name, "vectors": len(ids)}, [f"wrote {len(ids):,} vectors to {name}"]
    )
