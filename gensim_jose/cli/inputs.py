"""The command's inputs: tables, and also plain lines and folders of documents."""

from __future__ import annotations

import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from gensim_jose.corpus.notes import Notes
from gensim_jose.corpus.tables import parts
from gensim_jose.corpus.tables.corpus import TableCorpus, checked
from gensim_jose.corpus.tables.layout import ABSENT, WHOLE_ROW, Column, Layout, Part, Run, Spelling
from gensim_jose.corpus.tables.records import Record, Records
from gensim_jose.corpus.tokenizers import tokenizer_named
from gensim_jose.jose import JoSE
from gensim_jose.storage.folders import folder_listing, table_files
from gensim_jose.storage.formats import looks_like_table
from gensim_jose.storage.locations import Location, StandardInput, display_name
from gensim_jose.storage.text import Split, line_runs, text_lines

logger = logging.getLogger(__name__)

FLAGS = Spelling(
    text="--text-column",
    id="--id-column",
    keep="--keep-column",
    format="--format",
    sheet="--sheet",
    separator="--separator",
    quote="--quote",
    header_line="--header-line",
    no_header="--no-header",
    no_quoting="--no-quoting",
    keep_all_rows="--keep-all-rows",
    first_column=1,
)


def layout_of(options: Namespace) -> Layout:
    if options.quote and options.no_quoting:
        raise ValueError("give --quote or --no-quoting, not both")
    layout = Layout(
        format=options.format,
        sheet=options.sheet,
        has_header=not options.no_header,
        header_line=options.header_line,
        separator=options.separator,
        quote=None if options.no_quoting else options.quote or '"',
        keeps_all_rows=options.keep_all_rows,
        encoding=options.encoding,
        spelling=FLAGS,
        ids_are_text=True,
    )
    return checked(layout)


def _lines(
    name: str, runs: Iterator[list[str]], is_stated: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yield runs of lines, each with its first line's number."""
    number = 1
    for lines in runs:
        if number == 1 and not is_stated and (kind := looks_like_table(lines[0])):
            logger.warning(
                "%s starts like a table, but each whole line is read as a document. "
                "Pass --format %s, or --format lines if that is right.", name, kind,
            )  # fmt: skip
        yield number, [line.rstrip("\r\n") for line in lines]
        number += len(lines)


class Inputs(TableCorpus):
    """Reads the given columns, and the id's. Its ids are always text."""

    def __init__(
        self,
        locations: Sequence[str],
        columns: Sequence[Column],
        options: Namespace,
        tokenizer: str | None = None,
        keeps_previews: bool = False,
    ) -> None:
        id_column = Column(options.id_column or "id", FLAGS.id, "id", bool(options.id_column))
        self._columns, self._layout = [*columns, id_column], layout_of(options)
        self._frame, self._keeps_previews = None, keeps_previews
        self._locations = [StandardInput() if each == "-" else each for each in locations]
        self._split = tokenizer_named(tokenizer) if tokenizer else None

    def _refuse_columns(self, problem: str, usual: Sequence[str]) -> None:
        first, *_, last = self._columns
        if len(set(self._columns) - {WHOLE_ROW}) > 2 or last.required or first.name not in usual:
            raise ValueError(problem)

    def _run(self, first: int, texts: list[str], key: object = ABSENT) -> Run:
        # A blank line or file is no missing value.
        columns: list[list[Any]] = [[text or " " for text in texts]]
        if WHOLE_ROW in self._columns:
            its_id = {} if key is ABSENT else {"id": key}
            columns.append([{**its_id, "text": text} for text in texts])
        return Run(range(first, first + len(texts)), [*columns, [key] * len(texts)])

    def _file_part(self, file: Location, layout: Layout) -> Part:
        if parts.format_of(file, layout) != "lines":
            return parts.file_part(file, self._columns, layout)
        name = display_name(file)
        self._refuse_columns(
            f"{name} is read as plain lines, which have no columns; pass --format",
            usual=("text", "label"),
        )
        lines = line_runs(file, layout.encoding, split=self._split)
        numbered = _lines(name, lines, is_stated=bool(layout.format))
        return Part(name, "line", (self._run(first, texts) for first, texts in numbered))

    def _folder_parts(self, folder: str, files: dict[str, str], layout: Layout) -> Iterator[Part]:
        for member, file in files.items():
            name = display_name(file)
            if (kind := parts.format_of(file, layout)) != "lines":
                raise ValueError(
                    f"{name} is a table in a folder of documents; name the file itself, "
                    f"or pass --format {kind} to read the folder's files as tables"
                )
            self._refuse_columns(
                f"{display_name(folder)} is a folder of documents, which have no columns",
                usual=("text",),
            )
            text = "".join(text_lines(file, layout.encoding, split=self._split))
            run = self._run(1, [text], name if self._locations[1:] else member)
            yield Part(name, "line", iter([run]))

    def _parts(self, layout: Layout) -> Iterator[Part]:
        """Without --format, each file of a folder is one document."""
        for location in self._locations:
            if not isinstance(location, str):
                yield self._file_part(location, layout)
            elif not layout.format and (files := folder_listing(location)):
                yield from self._folder_parts(location, files, layout)
            else:
                yield from (self._file_part(file, layout) for file in table_files(location))

    def _texts(
        self, split: Split, notes: Notes, temp_dir: Location | None = None
    ) -> Iterator[Records]:
        if self._keeps_previews and notes.are_wanted:
            notes.previews = []
        return super()._texts(split, notes, temp_dir)

    def rows(self, split: Split | None = None) -> Iterator[Record]:
        return (record for run in self._records(split) for record in run.by_row())


def _text_columns(options: Namespace) -> list[Column]:
    if options.no_header and not options.text_column:
        raise ValueError("with --no-header, give the text's column as --text-column N, from 1")
    names = dict.fromkeys(options.text_column or ["text"])
    return [Column(name, FLAGS.text, "text") for name in names]


def documents(options: Namespace, tokenizer: str, keeps_previews: bool = False) -> Inputs:
    kept = dict.fromkeys(getattr(options, "keep_column", None) or ())
    columns = _text_columns(options) + [Column(name, FLAGS.keep, "value") for name in kept]
    return Inputs(options.inputs, columns, options, tokenizer, keeps_previews)


def documents_like(model: JoSE, options: Namespace) -> Inputs:
    """Read what the model keeps of its own documents, unless the flags say otherwise."""
    if options.keep_column is None:
        options.keep_column = list(model.dv.kept_columns)
    # A model that was trained without previews gets none by surprise.
    return documents(options, model.tokenizer, bool(model._previews) and not options.no_previews)


def whole_rows(options: Namespace) -> Iterator[dict[str, Any]]:
    """Yield every cell of each row that is a document."""
    found = Inputs(options.inputs, [*_text_columns(options), WHOLE_ROW], options).rows()
    return (row for _, _, (row,) in found)


def texts(options: Namespace, tokenizer: str) -> Iterator[tuple[str | int, str]]:
    """Yield each document's id, or its number from 0, and its text."""
    found = documents(options, tokenizer).rows(tokenizer_named(tokenizer))
    return ((number if key is None else key, text) for number, (key, text, _) in enumerate(found))


def values(location: str, columns: Sequence[Column], options: Namespace) -> list[Record]:
    return list(Inputs([location], columns, options).rows())
