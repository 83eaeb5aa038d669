"""``gensim-jose place``"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from gensim_jose.cli import inputs, models, output
from gensim_jose.core import arguments, display
from gensim_jose.corpus.tables import writing
from gensim_jose.corpus.tables.layout import RowBatch
from gensim_jose.storage.locations import display_name
from gensim_jose.topics import TopicModel, predicting


def run(options: Namespace) -> None:
    if "-" in options.inputs:
        raise ValueError("the table is read twice, so it cannot be standard input; name a file")
    writing.check_suffix(options.output)
    models.check_output(options.output, options.model, options.topics, *options.inputs)
    model = models.load(options)
    topics = TopicModel.load(options.topics, model)
    files = inputs.of(options).like(model.dv.table_options)
    table = inputs.documents_for(model, files)
    state = topics.state_
    assert state
    min_fit = None if options.min_fit is None else arguments.real("min_fit", options.min_fit, -1, 1)
    placed = predicting.predict(state, predicting.of_texts(table, model), min_fit)
    numbers, added = placed.numbers, placed.columns(state, options.topic_column)

    def runs() -> Iterator[RowBatch]:
        done = 0
        for run in inputs.whole_rows(files):
            if taken := set(run.names) & set(added):
                raise ValueError(
                    f"the table has a column {min(taken)!r} already; choose another name with "
                    "--topic-column"
                )
            rows, done = slice(done, done + len(run.numbers)), done + len(run.numbers)
            columns = [*run.columns, *(values[rows] for values in added.values())]
            yield run._replace(names=[*run.names, *added], columns=columns)
        if done != len(numbers):
            raise ValueError("the table changed while it was read; run the command again")

    with display.no_warnings():  # the first reading gave them
        writing.write(options.output, runs, last=list(added))
    result = {
        "output": display_name(options.output),
        "rows": len(numbers),
        "in_no_topic": int((numbers < 0).sum()),
    }
    summary = "wrote {rows:,} rows to {output}; {in_no_topic:,} fit no topic"
    output.show(options, result, [summary.format(**result)])
