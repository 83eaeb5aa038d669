"""Tables that are kept by column: data frames and Parquet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from gensim_jose.core import extras
from gensim_jose.corpus.tables.layout import ABSENT, Column, Run, place_of_whole_row, places_of

FRAME = "the data frame"
_ROWS_AT_ONCE = 4096


def is_frame(source: object) -> bool:
    """Whether it is pandas', or another that Arrow can read, such as polars'."""
    has_rows = hasattr(source, "iloc") or hasattr(source, "__arrow_c_stream__")
    return has_rows and hasattr(type(source), "columns")


def _numbered(slices: Iterable[list[list[object] | None]]) -> Iterator[Run]:
    """Rows count from 0, as a frame's do. None stands for a column that is not there."""
    done = 0
    for columns in slices:
        count = max(len(cells) for cells in columns if cells is not None)
        yield Run(range(done, done + count), [cells or [ABSENT] * count for cells in columns])
        done += count


def _arrow_runs(
    batches: Iterable[Any], names: list[str | None], whole_at: int | None = None
) -> Iterator[Run]:
    def run_of(batch: Any) -> list[list[object] | None]:
        run = [None if name is None else batch.column(name).to_pylist() for name in names]
        if whole_at is not None:
            run[whole_at] = batch.to_pylist()
        return run

    return _numbered(
        run_of(batch.slice(start, _ROWS_AT_ONCE))
        for batch in batches
        for start in range(0, len(batch), _ROWS_AT_ONCE)
    )


def _found(where: str, columns: Sequence[Column], names: list[str]) -> list[str | None]:
    return [None if at is None else names[at] for at in places_of(where, columns, names)]


def frame_runs(frame: Any, columns: Sequence[Column]) -> Iterator[Run]:
    if not hasattr(frame, "iloc"):
        with extras.needs("tables"):
            import pyarrow
        batches = pyarrow.RecordBatchReader.from_stream(frame)
        return _arrow_runs(batches, _found(FRAME, columns, batches.schema.names))
    # A named index counts as a column, as it does once the frame is saved.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    series = [frame.iloc[:, place].array for place in range(frame.shape[1])]
    series += [frame.index.get_level_values(name).array for name in levels]
    places = places_of(FRAME, columns, [str(name) for name in (*frame.columns, *levels)])
    return _numbered(
        [
            None if at is None else series[at][start : start + _ROWS_AT_ONCE].tolist()
            for at in places
        ]
        for start in range(0, len(frame), _ROWS_AT_ONCE)
    )


def parquet_runs(name: str, stream: IO[bytes], columns: Sequence[Column]) -> Iterator[Run]:
    with extras.needs("tables"):
        import pyarrow.parquet
    try:
        # With a buffer, even one huge row group is read a page at a time.
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        names = _found(name, columns, file.schema_arrow.names)
        wanted = [each for each in dict.fromkeys(names) if each is not None]
        if (whole_at := place_of_whole_row(columns)) is not None:
            wanted = file.schema_arrow.names
        for field in map(file.schema_arrow.field, wanted):
            if "pandas.period" in f"{field.type} {field.metadata}":  # it would be read as a count
                raise TypeError(f"{name}: the column {field.name!r} holds periods; save it as text")
        batches = file.iter_batches(_ROWS_AT_ONCE, columns=wanted, use_threads=False)
        yield from _arrow_runs(batches, names, whole_at)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(
            f"{name} is not a Parquet file, or is damaged ({error}). Check its suffix, or copy it "
            "again."
        ) from error
