"""Writing Parquet. A column that was read from Parquet keeps its type."""

from __future__ import annotations

import contextlib
import io
import json
from typing import IO, Any

from gensim_jose.core import display, extras
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tables.frames import cells_of
from gensim_jose.corpus.tables.layout import RowBatch
from gensim_jose.corpus.tables.values import flat


def _arrow_array(cells: list[Any]) -> Any:
    """Give a column a type that holds every value as it is. Failing that, it becomes text."""
    import pyarrow

    values = [None if is_missing(cell) else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    for arrow_type in (None, pyarrow.uint64()) if len(kinds) < 2 or kinds == {int, float} else ():
        with contextlib.suppress(pyarrow.ArrowException, OverflowError, UnicodeError, TypeError):
            array = pyarrow.array(values, arrow_type)
            # Parquet cannot hold an object with no keys.
            if "struct<>" not in str(array.type) and array.to_pylist() == values:
                return array
    texts = (value if value is None else str(flat(value)) for value in values)
    return pyarrow.array([text and display.without_surrogates(text) for text in texts], "string")


def _pandas_metadata(schema: Any, names: list[str], fields: list[Any]) -> dict[bytes, bytes]:
    """Keep what pandas noted of each column, unless other files have changed that column's type.

    An index that was stored as a range is a column now, and is still the index for pandas.
    """
    if not (content := schema.pandas_metadata):
        return dict(schema.metadata or {})
    types = {field.name: field.type for field in fields}
    changed = {field.name for field in schema if _widened(field.type) != types.get(field.name)}
    content["columns"] = [each for each in content["columns"] if each["field_name"] not in changed]
    content["index_columns"] = [
        each for each in content["index_columns"] if str(each) not in changed
    ]
    for place, index in enumerate(content["index_columns"]):
        if isinstance(index, dict) and index["name"] in set(names) - set(schema.names):
            name = content["index_columns"][place] = index["name"]
            noted = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            content["columns"].append({"name": name, "field_name": name, **noted})
    return {**schema.metadata, b"pandas": json.dumps(content).encode()}


def _widened(kind: Any) -> Any:
    """pandas numbers a few categories with one byte, which those of several files may not fit."""
    import pyarrow

    if not pyarrow.types.is_dictionary(kind):
        return kind
    return pyarrow.dictionary(pyarrow.int32(), kind.value_type, kind.ordered)


def _joined(parts: list[Any]) -> Any:
    """Join a column's parts. If all that hold values have one Arrow type, the column keeps it."""
    import pyarrow

    def type_of(part: Any) -> Any:
        if hasattr(part, "type"):
            return _widened(part.type)
        return pyarrow.null() if all(cell is None for cell in part) else None

    types = list(map(type_of, parts))
    if len(found := set(types) - {pyarrow.null()}) != 1 or None in found:
        return _arrow_array([cell for part in parts for cell in cells_of(part)])
    (kind,) = found
    return pyarrow.chunked_array(
        [
            part.cast(kind) if its_type == kind else pyarrow.nulls(len(part), kind)
            for part, its_type in zip(parts, types)
        ]
    )


def write(stream: IO[bytes], names: list[str], runs: list[RowBatch]) -> None:
    with extras.needs("tables"):
        import pyarrow.parquet

    schema, fields, arrays = runs[0].schema, [], []
    tables = [dict(zip(run.names, run.columns)) for run in runs]
    for name in names:
        parts = [table.get(name, [None] * len(run.numbers)) for table, run in zip(tables, runs)]
        arrays.append(_joined(parts))
        extra = schema.field(name).metadata if schema and schema.names.count(name) == 1 else None
        fields.append(
            pyarrow.field(display.without_surrogates(name), arrays[-1].type, metadata=extra)
        )
    metadata = _pandas_metadata(schema, names, fields) if schema else None
    whole = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.table(arrays, schema=pyarrow.schema(fields, metadata)),
        whole,
        write_page_checksum=True,
    )
    stream.write(whole.getbuffer())
