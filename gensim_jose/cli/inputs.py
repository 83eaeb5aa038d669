"""The command's inputs: tables, and also plain lines and folders of documents."""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gensim_jose.cli import models, output
from gensim_jose.core import display
from gensim_jose.corpus.readers import warn_if_table
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.layout import Column, Layout, Part, RowBatch
from gensim_jose.corpus.tables.table import Table, format_of, table_files
from gensim_jose.jose import JoSE
from gensim_jose.storage.folders import folder_listing
from gensim_jose.storage.formats import table_format
from gensim_jose.storage.locations import Location, StandardInput, display_name, format_suffix
from gensim_jose.storage.text import line_runs, text_lines, utf8_chunks


def layout_of(options: Namespace) -> Layout:
    if options.quote and options.no_quoting:
        raise ValueError("give --quote or --no-quoting, not both")
    same = "format", "sheet", "header_line", "separator", "keep_all_rows", "encoding"
    return Layout(
        **{name: getattr(options, name) for name in same},
        header=not options.no_header,
        quote=None if options.no_quoting else options.quote or '"',
        first_column=1,
        ids_are_text=True,
    )


class Inputs(Table):
    """Reads the given columns and the ids, from tables, plain lines and folders of documents."""

    def __init__(
        self, locations: Sequence[str], columns: Sequence[Column], options: Namespace
    ) -> None:
        id_column = Column(options.id_column or "id", "id", required=bool(options.id_column))
        if usual := getattr(options, "usual_id_column", None):
            id_column = Column(usual, "id", required=False, fallback_name="id")
        files = [StandardInput() if each == "-" else each for each in locations]
        super().__init__(files, [*columns, id_column], layout_of(options))

    def _refuse_columns(self, problem: str) -> None:
        first, *others, last = self.columns
        if others or last.required or first.name not in ("text", "label"):
            raise ValueError(problem)

    def _documents_in(self, location: Location) -> dict[str, str] | None:
        """Without --format, each file of a folder is one document."""
        return None if self.layout.format else folder_listing(location)

    def files_of_lines(self) -> list[Location]:
        if len(self.columns) > 2 or self.columns[0].name != "text" or self.columns[1].required:
            return []
        if any(map(self._documents_in, self.locations)):
            return []
        files = [file for each in self.locations for file in table_files(each, self.layout)]
        return files * all(format_of(file, self.layout) == "lines" for file in files)

    def _line_runs(self, file: Location, layout: Layout) -> Iterator[RowBatch]:
        number = 1
        for lines in line_runs(utf8_chunks(file, layout.encoding), display_name(file)):
            if number == 1 and not layout.format:
                warn_if_table(file, lines[0])
            blank = "" if layout.reads_all_columns else " "  # which is no missing value
            texts = [line.rstrip("\r\n") or blank for line in lines]
            yield RowBatch(range(number, number + len(texts)), [self.columns[0].name], [texts])
            number += len(texts)

    def file_part(self, file: Location, columns: Sequence[Column], layout: Layout) -> Part:
        if format_of(file, layout) != "lines":
            return super().file_part(file, columns, layout)
        name = display_name(file)
        self._refuse_columns(f"{name} is read as plain lines, which have no columns; pass --format")
        return Part(name, "line", self._line_runs(file, layout))

    def parts(self, location: Location, layout: Layout) -> Iterator[Part]:
        if not (files := self._documents_in(location)):
            yield from super().parts(location, layout)
            return
        for member, file in files.items():
            name = display_name(file)
            if (kind := format_of(file, layout)) != "lines":
                raise ValueError(
                    f"{name} is a table in a folder of documents; name the file itself, "
                    f"or pass --format {kind} to read the folder's files as tables"
                )
            self._refuse_columns(f"{display_name(location)} holds documents, which have no columns")
            text, key = (
                "".join(text_lines(file, layout.encoding)),
                name if self.locations[1:] else member,
            )
            yield Part(name, "line", iter([RowBatch([1], ["id", "text"], [[key], [text or " "]])]))


class _Corpus(TableCorpus):
    def __init__(self, reader: Table) -> None:
        self.reader = reader


def fill_in_flags(model: JoSE, options: Namespace, is_same_table: bool = True) -> None:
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
    fallback = "text" if len(usual) == 1 and not options.no_header else None
    return [Column(name, "text", fallback_name=fallback) for name in names]


def _table(options: Namespace) -> Inputs:
    kept = dict.fromkeys(getattr(options, "keep_column", None) or ())
    return Inputs(
        options.inputs, _text_columns(options) + [Column(n, "keep") for n in kept], options
    )


def documents(options: Namespace, keeps_previews: bool = False) -> TableCorpus:
    table = _table(options)
    table.keeps_previews = keeps_previews
    return _Corpus(table)


def documents_like(model: JoSE, options: Namespace) -> TableCorpus:
    """Read a table as the model's first one was read, unless the flags say otherwise."""
    fill_in_flags(model, options)
    if options.keep_column is None and options.is_table:
        options.keep_column = list(model.dv.kept_columns)
    # Without its ids, a table's rows could not be told from those that the model has.
    options.id_column = options.id_column or vars(options).pop("usual_id_column", None)
    choose_tokenizer(model, options)
    # A model that was trained without previews gets none by surprise.
    return documents(options, bool(model.dv.previews) and not options.no_previews)


def choose_tokenizer(model: JoSE, options: Namespace) -> None:
    if model.embedding.tokenizer is None and options.inputs:
        if "-" in options.inputs:
            raise ValueError("the model was trained on lists of tokens; pass --tokenizer")
        with display.no_warnings():
            head = itertools.islice(texts(options), models.TEXTS_TO_JUDGE)
            models.refuse_raw_text(model, (text for _, text in head))
        model.tokenizer, options.is_tokenizer_assumed = "spaces", True


def whole_rows(options: Namespace) -> Iterator[RowBatch]:
    """Yield every cell of the rows that are documents."""
    table = _table(options)
    table.layout = replace(table.layout, reads_all_columns=True)
    return (records.cells for records in table.records())


def texts(options: Namespace) -> Iterator[tuple[str | int, str]]:
    """Yield each document's id, or its number from 0, and its text."""
    numbers = itertools.count()
    for run in _table(options).records():
        yield from ((tag, text) for text, tag in zip(run.texts, run.ids or numbers))
