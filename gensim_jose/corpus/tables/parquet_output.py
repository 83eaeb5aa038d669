"""Writing Parquet. A column that was read from Parquet keeps its type."""

from __future__ import annotations

import contextlib
import io
import json
from typing import IO, Any

from gensim_jose.core import display, extras
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tables.frames import to_python_values
from gensim_jose.corpus.tables.layout import RowBatch
from gensim_jose.corpus.tables.values import flatten


def _to_arrow_array(cells: list[Any]) -> Any:
    """Convert cells to an Arrow array whose type preserves every value, or else to strings."""
    import pyarrow

    values = [None if is_missing(cell) else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    has_one_type = len(kinds) < 2 or kinds == {int, float}
    # With None, Arrow infers the type, which fails for ints that only fit in uint64.
    for arrow_type in (None, pyarrow.uint64()) if has_one_type else ():
        with contextlib.suppress(pyarrow.ArrowException, OverflowError, UnicodeError, TypeError):
            array = pyarrow.array(values, arrow_type)
            # Parquet cannot store a struct without fields.
            if "struct<>" not in str(array.type) and array.to_pylist() == values:
                return array
    texts = (value if value is None else str(flatten(value)) for value in values)
    return pyarrow.array([text and display.without_surrogates(text) for text in texts], "string")


def _pandas_metadata(schema: Any, names: list[str], fields: list[Any]) -> dict[bytes, bytes]:
    """Return the input `schema`'s metadata, updated for the output's `names` and `fields`.

    pandas' entry for a column is dropped if the column's type has changed. A RangeIndex is written
    as a real column, and is marked so that pandas still reads it as the index.
    """
    if not (content := schema.pandas_metadata):
        return dict(schema.metadata or {})
    types = {field.name: field.type for field in fields}
    changed = {
        field.name for field in schema if _widen_dictionary(field.type) != types.get(field.name)
    }
    content["columns"] = [
        entry for entry in content["columns"] if entry["field_name"] not in changed
    ]
    content["index_columns"] = [
        entry for entry in content["index_columns"] if str(entry) not in changed
    ]
    for position, index in enumerate(content["index_columns"]):
        if isinstance(index, dict) and index["name"] in set(names) - set(schema.names):
            name = content["index_columns"][position] = index["name"]
            int_type = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            content["columns"].append({"name": name, "field_name": name, **int_type})
    return {**schema.metadata, b"pandas": json.dumps(content).encode()}


def _widen_dictionary(arrow_type: Any) -> Any:
    """Give a dictionary type 32-bit indices, and return any other type unchanged.

    pandas uses 8-bit indices for a few categories, which may overflow when files are combined.
    """
    import pyarrow

    if not pyarrow.types.is_dictionary(arrow_type):
        return arrow_type
    return pyarrow.dictionary(pyarrow.int32(), arrow_type.value_type, arrow_type.ordered)


def _concatenate(parts: list[Any]) -> Any:
    """Concatenate a column's parts, and keep their Arrow type if all non-null parts share it."""
    import pyarrow

    def type_of(part: Any) -> Any:
        if hasattr(part, "type"):
            return _widen_dictionary(part.type)
        return pyarrow.null() if all(cell is None for cell in part) else None

    types = list(map(type_of, parts))
    distinct_types = set(types) - {pyarrow.null()}
    if len(distinct_types) != 1 or None in distinct_types:
        return _to_arrow_array([cell for part in parts for cell in to_python_values(part)])
    (arrow_type,) = distinct_types
    return pyarrow.chunked_array(
        [
            part.cast(arrow_type)
            if part_type == arrow_type
            else pyarrow.nulls(len(part), arrow_type)
            for part, part_type in zip(parts, types)
        ]
    )


def write(stream: IO[bytes], names: list[str], runs: list[RowBatch]) -> None:
    """Write the columns `names` of all `runs` as one Parquet file."""
    with extras.needs("tables"):
        import pyarrow.parquet

    schema, fields, arrays = runs[0].schema, [], []
    tables = [dict(zip(run.names, run.columns)) for run in runs]
    for name in names:
        parts = [table.get(name, [None] * len(run.numbers)) for table, run in zip(tables, runs)]
        arrays.append(_concatenate(parts))
        field_metadata = (
            schema.field(name).metadata if schema and schema.names.count(name) == 1 else None
        )
        fields.append(
            pyarrow.field(
                display.without_surrogates(name), arrays[-1].type, metadata=field_metadata
            )
        )
    metadata = _pandas_metadata(schema, names, fields) if schema else None
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.table(arrays, schema=pyarrow.schema(fields, metadata)),
        buffer,
        write_page_checksum=True,
    )
    stream.write(buffer.getbuffer())
