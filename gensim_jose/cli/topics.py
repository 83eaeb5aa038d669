"""``gensim-jose topics``"""

from __future__ import annotations

import codecs
import importlib
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gensim_jose.cli import models, output
from gensim_jose.core import arguments
from gensim_jose.jose import JoSE
from gensim_jose.model.documents import labels
from gensim_jose.storage import files
from gensim_jose.storage.locations import display_name, is_same
from gensim_jose.topics import Topic, find_topics


def _described(model: JoSE, number: int, topic: Topic) -> dict[str, Any]:
    return {
        "topic": number,
        "size": topic.size,
        "tightness": topic.tightness,
        "words": [{"word": word, "similarity": similarity} for word, similarity in topic.words],
        "documents": [
            models.described(model, tag, similarity=similarity)
            for tag, similarity in topic.documents
        ],
    }


def _lines(described: list[dict[str, Any]]) -> Iterator[str]:
    for topic in described:
        yield "Topic {topic}: {size:,} documents, tightness {tightness:.2f}".format(**topic)
        yield "  " + " ".join(str(item["word"]) for item in topic["words"])
        yield from (f"    {models.line_of(item, 88)}" for item in topic["documents"])


def _memberships(model: JoSE, topics: list[Topic]) -> Iterator[list[object]]:
    numbers = {row: number for number, topic in enumerate(topics, 1) for row in topic.rows.tolist()}
    yield ["id", "topic", "similarity", "preview"]
    is_label = labels(model.dv)
    for row, tag in enumerate(model.dv.index_to_key):
        if is_label[row]:
            continue
        number = numbers.get(row)
        similarity = number and f"{model.dv.vectors[row] @ topics[number - 1].center:.4f}"
        yield [output.cell(tag), number, similarity, output.cell(models.preview(model, tag))]


def run(options: Namespace) -> None:
    arguments.checked(seed=options.seed)
    for target in (options.html, options.csv):
        models.check_output(target, options.model)
    if options.html and options.csv and is_same(options.html, options.csv):
        raise ValueError("--html and --csv need a file each")
    report = options.html and importlib.import_module("gensim_jose.cli.report")
    model = models.load(options)
    topics = find_topics(
        model,
        options.topics,
        n_words=options.words,
        n_documents=options.documents,
        random_state=options.seed,
    )
    described = [_described(model, number, topic) for number, topic in enumerate(topics, 1)]
    if options.csv:
        with files.writing(options.csv) as stream:
            stream.write(codecs.BOM_UTF8)  # without it, Excel guesses another encoding
            models.write_table(stream, _memberships(model, topics))
    if report:
        output.progress(options, "drawing the map")
        page = report.page(
            display_name(options.model), model.dv.vectors, topics, described, options.seed
        )
        with files.writing(options.html) as stream:
            stream.write(page.encode())
    output.show(options, described, _lines(described))
