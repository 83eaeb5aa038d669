"""``gensim-jose place``"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from gensim_jose.cli import inputs, models, output, writers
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
    inputs.fill_in_flags(model, options)
    inputs.choose_tokenizer(model, options)
    table = inputs.documents(options)
    numbers, fits = topics.predict(table, min_fit=options.min_fit, return_fit=True)
    names: dict[int | None, str] = {
        topic.number: topic.title.partition(" ")[2] for topic in topics.topics_
    }
    added = [options.topic_column + ending for ending in ("", "_name", "_fit")]

    def runs() -> Iterator[RowBatch]:
        done = 0
        for run in inputs.whole_rows(options):
            if taken := set(run.names) & set(added):
                raise ValueError(
                    f"the table has a column {min(taken)!r} already; choose another name with "
                    "--topic-column"
                )
            rows, done = slice(done, done + len(run.numbers)), done + len(run.numbers)
            its = [number if number in names else None for number in numbers[rows].tolist()]
            new = its, [names.get(n) for n in its], [round(fit, 4) for fit in fits[rows].tolist()]
            yield run._replace(names=[*run.names, *added], columns=[*run.columns, *new])
        if done != len(numbers):
            raise ValueError("the table changed while it was read; run the command again")

    with output.no_warnings():  # the first reading gave them
        writers.write(options.output, runs, last=added)
    result = {
        "output": display_name(options.output),
        "rows": len(numbers),
        "in_no_topic": int((numbers < 0).sum()),
    }
    summary = "wrote {rows:,} rows to {output}; {in_no_topic:,} fit no topic"
    output.show(options, result, [summary.format(**result)])
