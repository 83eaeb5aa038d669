"""``gensim-jose add``: add documents to a collection. ``collection.adding`` does the work."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gensim_jose.cli import inputs, models, output

_MAX_NEW_WORDS = 10
_MAX_RISING_WORDS = 5
# The phrase for each count in the result. A count of 0 is not shown.
_COUNT_PHRASES = {
    "restored": "of which {:,} had been removed",
    "skipped": "skipped {:,} that the model already has",
    "updated": "updated the kept columns of {:,}",
    "texts_supplied": "stored the missing texts of {:,}",
    "left_out": "left out {:,} that had been removed",
}


def _format_result(result: dict[str, Any]) -> Iterator[str]:
    """Yield the lines that describe the result of ``Collection.add``."""
    counts = [f"added {result['added']:,} documents"]
    counts += [phrase.format(result[key]) for key, phrase in _COUNT_PHRASES.items() if result[key]]
    yield f"{', '.join(counts)}; the model has {result['documents']:,}"
    if result["repeats"]:
        yield f"{result['repeats']:,} rows repeat the text of a stored document"
    if result["retrained"]:
        yield "retrained the model on all documents, so every vector has changed"
    if words := result["new_words"]:
        yield f"learned {len(words):,} new words: " + " ".join(map(str, words[:_MAX_NEW_WORDS]))
    if rising := result["rising_words"][:_MAX_RISING_WORDS]:
        template = "{word} ({documents} documents, {expected:.0f} expected)"
        yield "more common than before: " + ", ".join(template.format(**word) for word in rising)
    for subject in result["new_subjects"]:
        subject_words = " ".join(map(str, subject["words"]))
        yield f"a new subject in {subject['size']:,} documents: {subject_words}"
        for document in subject["documents"]:
            yield f"    {output.format_document(document, preview_length=88)}"


def run(options: Namespace) -> None:
    models.check_change_outputs(options, *options.inputs)
    result = models.open_collection(options).add(
        inputs.from_options(options),
        repeats=options.repeats,
        retrain=not options.no_retrain,
        keep_texts=models.keep_texts_choice(options),
        date_format=options.date_format,
        tokenizer=options.tokenizer,
        index=options.index,
        output=options.output,
    )
    output.print_result(options, result, _format_result(result))
