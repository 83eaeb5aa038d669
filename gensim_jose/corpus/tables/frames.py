"""Tables that are kept by column: data frames and Parquet. Their rows count from 0."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from gensim_jose.core import extras
from gensim_jose.corpus.tables.layout import Column, RowBatch

FRAME = "the data frame"
_ROWS_AT_ONCE = 4096


def is_frame(source: object) -> bool:
    """Whether it is pandas', or another that Arrow can read, such as polars'."""
    has_rows = hasattr(source, "iloc") or hasattr(source, "__arrow_c_stream__")
    return has_rows and hasattr(type(source), "columns")


def cells_of(column: Any) -> Sequence[Any]:
    """Turn one of a run's columns into Python's values. A float32 stays NumPy's."""
    if isinstance(column, (list, tuple, range)):
        return column
    if hasattr(column, "to_pylist"):
        is_short_float = str(column.type) in ("float", "halffloat")
        try:
            return list(column.to_numpy(False) if is_short_float else column.to_pylist())
        except OverflowError:
            raise ValueError(
                f"a column of {column.type} holds a value that Python cannot, such as a date after "
                "the year 9999. Save that column as text."
            ) from None
    if str(column.dtype).lower() in ("float32", "float[pyarrow]"):
        return list(column.to_numpy(np.float32, na_value=np.nan))
    return list(column.tolist())


def _arrow_runs(
    batches: Iterable[Any], ranges: dict[str, range], schema: Any
) -> Iterator[RowBatch]:
    done = 0
    for batch in batches:
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            part = batch.slice(start, _ROWS_AT_ONCE)
            columns = [*part.columns, *(each[done : done + len(part)] for each in ranges.values())]
            yield RowBatch(
                range(done, done + len(part)), [*part.schema.names, *ranges], columns, schema
            )
            done += len(part)


def frame_runs(frame: Any, columns: Sequence[Column]) -> Iterator[RowBatch]:
    """Check the columns' names at once, and read nothing until the runs are asked for."""
    if not hasattr(frame, "iloc"):
        with extras.needs("tables"):
            import pyarrow
        batches = pyarrow.RecordBatchReader.from_stream(frame)
        names, runs = batches.schema.names, _arrow_runs(batches, {}, None)
    else:
        # A named index counts as a column, as it does once the frame is saved.
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        arrays = [frame.iloc[:, place].array for place in range(frame.shape[1])]
        arrays += [frame.index.get_level_values(name).array for name in levels]
        names = [str(name) for name in (*frame.columns, *levels)]
        parts = (slice(n, n + _ROWS_AT_ONCE) for n in range(0, len(frame), _ROWS_AT_ONCE))
        runs = (
            RowBatch(range(len(frame))[at], names, [each[at] for each in arrays]) for at in parts
        )
    for column in columns:
        column.index_in(names, FRAME)
    return runs


def refuse_periods(name: str, fields: Iterable[Any]) -> None:
    for field in fields:
        if "pandas.period" in f"{field.type} {field.metadata}":  # it would be read as a count
            raise TypeError(f"{name}: the column {field.name!r} holds periods; save it as text")


def parquet_runs(
    name: str, stream: IO[bytes], columns: Sequence[Column], reads_all: bool
) -> Iterator[RowBatch]:
    with extras.needs("tables"):
        import pyarrow.parquet
    try:
        # With a buffer, even one huge row group is read a page at a time.
        file = pyarrow.parquet.ParquetFile(
            stream,
            buffer_size=1 << 20,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # as nanoseconds, Spark's dates after 2262 wrap round
            page_checksum_verification=True,
        )
        schema, ranges = file.schema_arrow, {}
        # pandas keeps an index that is a range only in the metadata.
        for index in (schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index["name"] not in (None, *schema.names):
                values = range(index["start"], index["stop"], index["step"])
                ranges = (
                    {str(index["name"]): values} if len(values) == file.metadata.num_rows else {}
                )
        places = {column.index_in([*schema.names, *ranges], name) for column in columns}
        wanted = [field for place, field in enumerate(schema) if place in places]
        refuse_periods(name, wanted)
        names = None if reads_all else [field.name for field in wanted]
        batches = file.iter_batches(_ROWS_AT_ONCE, columns=names, use_threads=False)
        yield from _arrow_runs(batches, ranges, schema)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(
            f"{name} is not a Parquet file, or is damaged ({error}). Check its suffix, or copy it "
            "again."
        ) from error
