"""``gensim-jose place``: copy a table, and add columns with each row's topic."""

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
    table = inputs.from_options(options).like(model.dv.table_options)
    corpus = inputs.make_corpus(model, table)
    state = topics.state_
    assert state
    min_fit = None if options.min_fit is None else arguments.real("min_fit", options.min_fit, -1, 1)
    placed = predicting.predict(state, predicting.inputs_from_texts(corpus, model), min_fit)
    numbers, new_columns = placed.numbers, placed.columns(state, options.topic_column)

    def batches_with_topics() -> Iterator[RowBatch]:
        """Read the table a second time, and append the new columns to each batch of rows."""
        n_rows = 0
        for batch in inputs.read_all_columns(table):
            if clashes := set(batch.names) & set(new_columns):
                raise ValueError(
                    f"the table already has a column {min(clashes)!r}; choose another name with "
                    "--topic-column"
                )
            rows = slice(n_rows, n_rows + len(batch.numbers))
            n_rows = rows.stop
            columns = [*batch.columns, *(values[rows] for values in new_columns.values())]
            yield batch._replace(names=[*batch.names, *new_columns], columns=columns)
        if n_rows != len(numbers):
            raise ValueError("the table changed while it was read; run the command again")

    with display.suppress_warnings():  # The first reading has already given any warnings.
        writing.write(options.output, batches_with_topics, last=list(new_columns))
    result = {
        "output": display_name(options.output),
        "rows": len(numbers),
        "in_no_topic": int((numbers < 0).sum()),
    }
    summary = "wrote {rows:,} rows to {output}; {in_no_topic:,} are in no topic"
    output.print_result(options, result, [summary.format(**result)])
