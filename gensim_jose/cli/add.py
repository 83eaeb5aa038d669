"""``gensim-jose add``"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gensim_jose.cli import inputs, models, output

_WORDS = 10
_COUNTS = {
    "restored": "of which {:,} had been removed",
    "skipped": "skipped {:,} that the model has",
    "updated": "updated the columns of {:,}",
    "texts_supplied": "stored the texts of {:,}",
    "left_out": "left out {:,} that were removed",
}


def _lines(result: dict[str, Any]) -> Iterator[str]:
    counts = [text.format(result[name]) for name, text in _COUNTS.items() if result[name]]
    yield (
        ", ".join([f"added {result['added']:,} documents", *counts])
        + f"; now {result['documents']:,}"
    )
    if result["repeats"]:
        yield f"{result['repeats']:,} rows repeat the text of a stored document"
    if result["retrained"]:
        yield "the collection has doubled, so the model was trained again, and every vector is new"
    if words := result["new_words"]:
        yield f"learned {len(words):,} new words: " + " ".join(map(str, words[:_WORDS]))
    if rising := result["rising_words"]:
        each = "{word} ({documents} documents, {expected:.0f} expected)"
        yield "rose most: " + ", ".join(each.format(**word) for word in rising[:5])
    for subject in result["new_subjects"]:
        its_words = " ".join(map(str, subject["words"]))
        yield f"a new subject in {subject['size']:,} documents: {its_words}"
        yield from (f"    {output.line_of(item, 88)}" for item in subject["documents"])


def run(options: Namespace) -> None:
    models.check_changing(options, *options.inputs)
    result = models.collection(options).add(
        inputs.of(options),
        repeats=options.repeats,
        retrain=not options.no_retrain,
        keep_texts=models.keep_texts(options),
        date_format=options.date_format,
        tokenizer=options.tokenizer,
        index=options.index,
        output=options.output,
    )
    output.show(options, result, _lines(result))
