"""Reads columnar tables: data frames and Parquet files. Their rows are numbered from 0."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from gensim_jose.core import extras
from gensim_jose.corpus.tables.layout import Column, RowBatch

FRAME_NAME = "the data frame"
_BATCH_ROWS = 4096


def is_frame(source: object) -> bool:
    """Return whether `source` is a data frame from pandas, or one that Arrow can read."""
    has_rows = hasattr(source, "iloc") or hasattr(source, "__arrow_c_stream__")
    return has_rows and hasattr(type(source), "columns")


def to_python_values(column: Any) -> Sequence[Any]:
    """Convert a column of a ``RowBatch`` to Python values.

    Single-precision floats stay NumPy scalars, so that ``as_value`` can keep their short form.
    """
    if isinstance(column, (list, tuple, range)):
        return column
    if hasattr(column, "to_pylist"):
        is_narrow_float = str(column.type) in ("float", "halffloat")
        try:
            return list(column.to_numpy(False) if is_narrow_float else column.to_pylist())
        except OverflowError:
            raise ValueError(
                f"a column of {column.type} has a value that Python cannot represent, such as a "
                "date after the year 9999. Save that column as text."
            ) from None
    if str(column.dtype).lower() in ("float32", "float[pyarrow]"):
        return list(column.to_numpy(np.float32, na_value=np.nan))
    return list(column.tolist())


def _arrow_runs(
    batches: Iterable[Any], ranges: dict[str, range], schema: Any
) -> Iterator[RowBatch]:
    """Convert Arrow record batches to ``RowBatch``, and add each of `ranges` as a column."""
    offset = 0
    for batch in batches:
        for start in range(0, len(batch), _BATCH_ROWS):
            part = batch.slice(start, _BATCH_ROWS)
            columns = [
                *part.columns,
                *(values[offset : offset + len(part)] for values in ranges.values()),
            ]
            yield RowBatch(
                range(offset, offset + len(part)), [*part.schema.names, *ranges], columns, schema
            )
            offset += len(part)


def frame_runs(frame: Any, columns: Sequence[Column]) -> Iterator[RowBatch]:
    """Check the column names immediately, and return a lazy iterator over the frame's rows."""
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
        slices = (slice(n, n + _BATCH_ROWS) for n in range(0, len(frame), _BATCH_ROWS))
        runs = (
            RowBatch(range(len(frame))[rows], names, [array[rows] for array in arrays])
            for rows in slices
        )
    for column in columns:
        column.index_in(names, FRAME_NAME)
    return runs


def refuse_periods(name: str, fields: Iterable[Any]) -> None:
    """Raise TypeError for a column of pandas periods, which would be read as integers."""
    for field in fields:
        if "pandas.period" in f"{field.type} {field.metadata}":
            raise TypeError(f"{name}: the column {field.name!r} holds periods; save it as text")


def parquet_runs(
    name: str, stream: IO[bytes], columns: Sequence[Column], reads_all: bool
) -> Iterator[RowBatch]:
    """Yield the rows of a Parquet file, with only the requested `columns` unless `reads_all`."""
    with extras.needs("tables"):
        import pyarrow.parquet
    try:
        # With a buffer, even one huge row group is read a page at a time.
        file = pyarrow.parquet.ParquetFile(
            stream,
            buffer_size=1 << 20,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's dates after 2262 overflow
            page_checksum_verification=True,
        )
        schema, ranges = file.schema_arrow, {}
        # pandas stores a RangeIndex only in the metadata, and not as a column.
        for index in (schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index["name"] not in (None, *schema.names):
                values = range(index["start"], index["stop"], index["step"])
                is_current = len(values) == file.metadata.num_rows
                ranges = {str(index["name"]): values} if is_current else {}
        places = {column.index_in([*schema.names, *ranges], name) for column in columns}
        wanted = [field for place, field in enumerate(schema) if place in places]
        refuse_periods(name, wanted)
        names = None if reads_all else [field.name for field in wanted]
        batches = file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)
        yield from _arrow_runs(batches, ranges, schema)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(
            f"{name} is not a Parquet file, or is damaged ({error}). Check its suffix, or copy it "
            "again."
        ) from error
