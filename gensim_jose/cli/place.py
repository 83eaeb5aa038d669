"""``gensim-jose place``"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gensim_jose.cli import inputs, models, output, writers
from gensim_jose.core.compat import strict_zip
from gensim_jose.storage.locations import display_name
from gensim_jose.topics import TopicModel


def run(options: Namespace) -> None:
    if "-" in options.inputs:
        raise ValueError("the table is read twice, so it cannot be standard input; name a file")
    writers.check_suffix(options.output)
    models.check_output(options.output, options.model, options.topics, *options.inputs)
    model = models.load(options)
    topics = TopicModel.load(options.topics, model)
    inputs.recall(model, options)
    inputs.settle_tokenizer(model, options)
    table = inputs.documents(options, model.tokenizer)
    numbers, fits = topics.predict(table, min_fit=options.min_fit, return_fit=True)
    names = {topic.number: topic.title.partition(" ")[2] for topic in topics.topics_}
    added = [options.topic_column + ending for ending in ("", "_name", "_fit")]

    def rows() -> Iterator[dict[str, Any]]:
        found = inputs.whole_rows(options)
        for row, number, fit in strict_zip(found, numbers.tolist(), fits.tolist()):
            if taken := row.keys() & added:
                raise ValueError(
                    f"the table has a column {min(taken)!r} already; choose another name with "
                    "--topic-column"
                )
            values = (number, names[number]) if number in names else (None, None)
            yield row | dict(strict_zip(added, (*values, round(fit, 4))))

    with output.no_warnings():  # the first reading gave them
        writers.write(options.output, rows(), last=added)
    result = {
        "output": display_name(options.output),
        "rows": len(numbers),
        "in_no_topic": int((numbers < 0).sum()),
    }
    summary = "wrote {rows:,} rows to {output}; {in_no_topic:,} fit no topic"
    output.show(options, result, [summary.format(**result)])
