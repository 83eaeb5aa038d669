"""Reading a table's files, or a frame, as texts, ids and kept values."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.notes import Notes, Words, preview_of
from gensim_jose.corpus.tables import frames, parts
from gensim_jose.corpus.tables.layout import Column, Layout, Part
from gensim_jose.corpus.tables.records import Records, records
from gensim_jose.corpus.tokenizers import tokenizer_named
from gensim_jose.storage.folders import table_files
from gensim_jose.storage.locations import (
    Location,
    StandardInput,
    display_name,
    format_suffix,
    local_path,
)
from gensim_jose.storage.text import Split

logger = logging.getLogger(__name__)


@dataclass
class Table:
    """`columns` are the texts, then the kept values, and last the id if one is wanted."""

    locations: Sequence[Location]
    columns: Sequence[Column]
    layout: Layout
    frame: Any = None  # in place of `locations`
    keeps_previews: bool = False

    @property
    def name(self) -> str:
        return display_name(self.locations[0]) if self.locations else frames.FRAME

    def parts(self, layout: Layout) -> Iterator[Part]:
        if self.frame is not None:
            yield Part(frames.FRAME, "row", frames.frame_runs(self.frame, self.columns))
        for location in self.locations:
            for file in table_files(location, layout.transport_params):
                yield parts.file_part(file, self.columns, layout)

    def options(self) -> dict[str, Any]:
        """Return the values of the command line's flags that would read a table alike."""
        layout = self.layout

        def names(role: str) -> list[str]:
            given = [str(each.name) for each in self.columns if each.role == role and each.required]
            shift = 1 - layout.spelling.first_column
            return given if layout.has_header else [str(int(name) + shift) for name in given]

        first = self.locations[0] if self.locations else None
        return {
            "text_column": names("text"),
            "id_column": next(iter(names("id")), None),
            "no_header": not layout.has_header,
            "keep_all_rows": layout.keeps_all_rows,
            "suffix": first and format_suffix(first),
            "format": layout.format,
            "sheet": layout.sheet if isinstance(layout.sheet, str) else None,
            "header_line": layout.header_line,
            "separator": layout.separator,
            "quote": None if layout.quote == '"' else layout.quote,
            "no_quoting": layout.quote is None,
            "encoding": layout.encoding,
        }

    def records(
        self, split: Split | None = None, temp_dir: Location | None = None
    ) -> Iterator[Records]:
        for location in self.locations:
            if not isinstance(location, StandardInput) and (path := local_path(location)):
                path.stat()  # a missing last file should not cost the reading of the others
        layout = replace(self.layout, temp_dir=temp_dir)
        found = records(self.parts(layout), self.columns, split, layout)
        if (first := next(found, None)) is None:
            raise ValueError(f"{self.name} is empty: it holds no documents")
        return itertools.chain([first], found)

    def texts(
        self, split: Split, notes: Notes, temp_dir: Location | None = None
    ) -> Iterator[Records]:
        """Yield the rows, for their texts and ids. The rest goes into `notes`."""
        kept = [column.name for column in self.columns if column.role == "value"]
        stores = [notes.new_column(name) for name in kept] if notes.are_wanted else []
        notes.previews = [] if self.keeps_previews and notes.are_wanted else None
        rows = missing = 0
        for run in self.records(split, temp_dir):
            rows += len(run.texts)
            missing += [text.strip("\n") for text in run.texts].count("")
            for store, values in zip(stores, run.values):
                store(values)
            if notes.previews is not None:
                notes.previews += map(preview_of, run.texts)
            if run.keys:
                notes.has_ids = True
            yield run
        notes.table_options = self.options()
        if missing and notes.are_wanted:
            logger.warning(
                "%s: %i of %i texts are missing, and count as empty documents",
                self.name, missing, rows,
            )  # fmt: skip

    def documents(
        self, tokenizer: str, notes: Notes, temp_dir: Location | None = None
    ) -> Iterator[tuple[Words, Sequence[str | int] | None]]:
        """Yield each row's words, and its tags or None."""
        split = tokenizer_named(tokenizer)
        for run in self.texts(split, notes, temp_dir):
            tags = zip(run.keys) if run.keys else [None] * len(run.texts)
            yield from strict_zip(map(split, run.texts), tags)
