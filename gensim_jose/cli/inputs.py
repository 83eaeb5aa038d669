"""The command's inputs: tables, and also plain lines and folders of documents."""

from __future__ import annotations

import itertools
import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from gensim_jose.cli import models, output
from gensim_jose.corpus.tables import parts
from gensim_jose.corpus.tables.corpus import TableCorpus, checked
from gensim_jose.corpus.tables.layout import ABSENT, WHOLE_ROW, Column, Layout, Part, Run, Spelling
from gensim_jose.corpus.tables.records import Record
from gensim_jose.corpus.tables.table import Table
from gensim_jose.corpus.tokenizers import tokenizer_named
from gensim_jose.jose import JoSE
from gensim_jose.storage.folders import folder_listing, table_files
from gensim_jose.storage.formats import looks_like_table, table_format
from gensim_jose.storage.locations import Location, StandardInput, display_name, format_suffix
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


class _Inputs(Table):
    """Reads the given columns, and the id's. Its ids are always text."""

    def __init__(
        self,
        locations: Sequence[str],
        columns: Sequence[Column],
        options: Namespace,
        tokenizer: str | None = None,
    ) -> None:
        id_column = Column(options.id_column or "id", FLAGS.id, "id", bool(options.id_column))
        if usual := getattr(options, "usual_id_column", None):
            id_column = Column(usual, FLAGS.id, "id", required=False, otherwise="id")
        files = [StandardInput() if each == "-" else each for each in locations]
        super().__init__(files, [*columns, id_column], layout_of(options))
        self._split = tokenizer_named(tokenizer) if tokenizer else None

    def _refuse_columns(self, problem: str, usual: Sequence[str]) -> None:
        first, *_, last = self.columns
        if len(set(self.columns) - {WHOLE_ROW}) > 2 or last.required or first.name not in usual:
            raise ValueError(problem)

    def _run(self, first: int, texts: list[str], key: object = ABSENT) -> Run:
        # A blank line or file is no missing value.
        columns: list[list[Any]] = [[text or " " for text in texts]]
        if WHOLE_ROW in self.columns:
            its_id = {} if key is ABSENT else {"id": key}
            columns.append([{**its_id, "text": text} for text in texts])
        return Run(range(first, first + len(texts)), [*columns, [key] * len(texts)])

    def _file_part(self, file: Location, layout: Layout) -> Part:
        if parts.format_of(file, layout) != "lines":
            return parts.file_part(file, self.columns, layout)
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
            run = self._run(1, [text], name if self.locations[1:] else member)
            yield Part(name, "line", iter([run]))

    def parts(self, layout: Layout) -> Iterator[Part]:
        """Without --format, each file of a folder is one document."""
        for location in self.locations:
            if not isinstance(location, str):
                yield self._file_part(location, layout)
            elif not layout.format and (files := folder_listing(location)):
                yield from self._folder_parts(location, files, layout)
            else:
                yield from (self._file_part(file, layout) for file in table_files(location))

    def rows(self, split: Split | None = None) -> Iterator[Record]:
        return (record for run in self.records(split) for record in run.by_row())


class _Corpus(TableCorpus):
    def __init__(self, reader: Table) -> None:
        self.reader = reader


def recall(model: JoSE, options: Namespace, is_same_table: bool = True) -> None:
    """Give the flags that were left out the values that the model's first table was read with.

    Of a table that may come from elsewhere, only the columns' names are tried.
    """
    earlier = model.dv.table_options or {}
    suffixes = {format_suffix(each) for each in options.inputs}
    is_alike = is_same_table and suffixes == {earlier.get("suffix")}
    is_table = options.format != "lines" and (
        options.format or (is_alike and earlier["format"]) or any(map(table_format, options.inputs))
    )
    recalled = ["encoding", "format"] * is_alike
    if is_table and is_alike and earlier["format"] != "lines":
        recalled += ["sheet", "separator", "keep_all_rows"]
        recalled += ["quote", "no_quoting"] * (not options.quote and not options.no_quoting)
        has_names = any(not name.isdecimal() for name in options.text_column or ())
        recalled += ["header_line", "no_header"] * (
            not options.header_line and not options.no_header
        )
        recalled = [name for name in recalled if not (has_names and name == "no_header")]
    taken = {
        name: earlier[name] for name in recalled if earlier[name] and not getattr(options, name)
    }
    vars(options).update(taken)
    options.is_table = bool(is_table) and options.format != "lines"
    if earlier and options.is_table and options.no_header == earlier["no_header"]:
        options.usual_text_column = earlier["text_column"]
        options.usual_id_column = None if options.id_column else earlier["id_column"]
    if taken:
        flags = (
            f"--{name.replace('_', '-')}" + f" {value}" * (value is not True)
            for name, value in taken.items()
        )
        output.progress(options, f"reading as the model's first table was: {' '.join(flags)}")


def _text_columns(options: Namespace) -> list[Column]:
    usual = [] if options.text_column else getattr(options, "usual_text_column", [])
    if options.no_header and not (options.text_column or usual):
        raise ValueError("with --no-header, give the text's column as --text-column N, from 1")
    names = dict.fromkeys(options.text_column or usual or ["text"])
    otherwise = "text" if len(usual) == 1 and not options.no_header else None
    return [Column(name, FLAGS.text, "text", otherwise=otherwise) for name in names]


def _table(options: Namespace, tokenizer: str) -> _Inputs:
    kept = dict.fromkeys(getattr(options, "keep_column", None) or ())
    columns = _text_columns(options) + [Column(name, FLAGS.keep, "value") for name in kept]
    return _Inputs(options.inputs, columns, options, tokenizer)


def documents(options: Namespace, tokenizer: str, keeps_previews: bool = False) -> TableCorpus:
    table = _table(options, tokenizer)
    table.keeps_previews = keeps_previews
    return _Corpus(table)


def documents_like(model: JoSE, options: Namespace) -> TableCorpus:
    """Read a table as the model's first one was read, unless the flags say otherwise."""
    recall(model, options)
    if options.keep_column is None and options.is_table:
        options.keep_column = list(model.dv.kept_columns)
    # Without its ids, a table's rows could not be told from those that the model has.
    options.id_column = options.id_column or vars(options).pop("usual_id_column", None)
    settle_tokenizer(model, options)
    # A model that was trained without previews gets none by surprise.
    return documents(options, model.tokenizer, bool(model.dv.previews) and not options.no_previews)


def settle_tokenizer(model: JoSE, options: Namespace) -> None:
    if model.embedding.tokenizer is None and options.inputs:
        if "-" in options.inputs:
            raise ValueError("the model was trained on lists of tokens; pass --tokenizer")
        with output.no_warnings():
            head = itertools.islice(texts(options, "spaces"), models.TEXTS_TO_JUDGE)
            models.refuse_raw_text(model, (text for _, text in head))
        model.tokenizer, options.is_tokenizer_assumed = "spaces", True


def whole_rows(options: Namespace) -> Iterator[dict[str, Any]]:
    """Yield every cell of each row that is a document."""
    found = _Inputs(options.inputs, [*_text_columns(options), WHOLE_ROW], options).rows()
    return (row for _, _, (row,) in found)


def texts(options: Namespace, tokenizer: str) -> Iterator[tuple[str | int, str]]:
    """Yield each document's id, or its number from 0, and its text."""
    found = _table(options, tokenizer).rows(tokenizer_named(tokenizer))
    return ((number if key is None else key, text) for number, (key, text, _) in enumerate(found))


def values(location: str, columns: Sequence[Column], options: Namespace) -> list[Record]:
    return list(_Inputs([location], columns, options).rows())
