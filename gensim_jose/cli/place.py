"""``gensim-jose place``"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from gensim_jose.cli import inputs, models, output, writers
from gensim_jose.core import display
from gensim_jose.corpus.tables.layout import RowBatch
from gensim_jose.storage.locations import display_name
from gensim_jose.topics import TopicModel


def run(options: Namespace) -> None:
    if "-" in options.inputs:
        raise ValueError("the table is read twice, so it cannot be standard input; name a file")
    writers.check_suffix(options.output)
    models.check_output(options.output, options.model, options.topics, *options.inputs)
    model = models.load(options)
    topics = TopicModel.load(options.topics, model)
    files = inputs.of(options).like(model.dv.table_options)
    table = inputs.documents_for(model, files)
    numbers, fits, confidences = topics.predict(
        table, min_fit=options.min_fit, return_fit=True, return_confidence=True
    )
    names: dict[int | None, str] = {topic.number: topic.label for topic in topics.topics_}
    has_names = bool(topics.state_ and topics.state_.is_from_examples)
    endings = ["", "_name", "_fit"] + ["_confidence"] * has_names
    added = [options.topic_column + ending for ending in endings]

    def runs() -> Iterator[RowBatch]:
        done = 0
        for run in inputs.whole_rows(files):
            if taken := set(run.names) & set(added):
                raise ValueError(
                    f"the table has a column {min(taken)!r} already; choose another name with "
                    "--topic-column"
                )
            rows, done = slice(done, done + len(run.numbers)), done + len(run.numbers)
            its = [number if number in names else None for number in numbers[rows].tolist()]
            new = its, [names.get(n) for n in its], [round(fit, 4) for fit in fits[rows].tolist()]
            sure = [
                None if n is None else round(c, 3) for n, c in zip(its, confidences[rows].tolist())
            ]
            columns = [*run.columns, *new, *[sure] * has_names]
            yield run._replace(names=[*run.names, *added], columns=columns)
        if done != len(numbers):
            raise ValueError("the table changed while it was read; run the command again")

    with display.no_warnings():  # the first reading gave them
        writers.write(options.output, runs, last=added)
    result = {
        "output": display_name(options.output),
        "rows": len(numbers),
        "in_no_topic": int((numbers < 0).sum()),
    }
    summary = "wrote {rows:,} rows to {output}; {in_no_topic:,} fit no topic"
    output.show(options, result, [summary.format(**result)])
