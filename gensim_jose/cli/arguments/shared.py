"""Arguments and help texts that several commands share."""

from __future__ import annotations

import argparse

from gensim_jose.cli.arguments import values

INPUT_HELP = (
    "a table, a text file with one document on each line, or a folder with one document in each "
    "file; give a path or a URL"
)
INPUT_OR_STDIN_HELP = f"{INPUT_HELP}, or - for standard input"
TEACHER_HELP = "the name or folder of a pretrained sentence-transformers model to learn from"
DEBUG_HELP = "show the traceback if there is an error"
TABLE_SUFFIXES = ".csv, .tsv, .jsonl, .json, .parquet or .xlsx"
# The defaults of --tokenizer. `add` and `index` refuse to override the model's, and others do not.
MODEL_TOKENIZER = "default: the model's tokenizer"
FIXED_TOKENIZER = "only for a model that was trained on lists of tokens, and so has no tokenizer"


def add_input_arguments(
    parser: argparse.ArgumentParser, has_text: bool = True, uses_model_columns: bool = True
) -> None:
    """Add the flags that say how to read a table. Their names are the fields of ``Inputs``.

    `uses_model_columns` says whether the command looks for the columns of the model's first table.
    """
    remembered = "the same column as in the model's first table, or else " * uses_model_columns
    add = parser.add_argument_group("reading the input").add_argument
    add(
        "--format", choices=["lines", "csv", "tsv", "jsonl", "json", "parquet", "xlsx"],
        help="the format of the input files; with this flag, a folder's files are read in that "
        "format and not as one document each (default: from the suffix, or else lines)",
    )  # fmt: skip
    if has_text:
        add(
            "--text-column", action="append", metavar="NAME",
            help="the column that contains the texts; repeat the flag to join several columns "
            f"(default: {remembered}text)",
        )  # fmt: skip
    add(
        "--id-column", action=values.WarnIfRepeated, metavar="NAME",
        help=f"the column that contains the documents' unique ids (default: {remembered}id if "
        "there is such a column; otherwise the rows have no ids)",
    )  # fmt: skip
    add("--no-ids", action="store_true", help="read no ids, even if a column is named id")
    add(
        "--encoding", metavar="NAME",
        help="the character encoding of the input files (default: UTF-8, unless a byte-order mark "
        "says otherwise)",
    )  # fmt: skip
    add(
        "--separator", type=values.parse_separator, metavar="X",
        help="the character between a CSV or TSV file's cells, or the word tab (default: whichever "
        "comma, semicolon, tab or vertical bar splits the header)",
    )  # fmt: skip
    add(
        "--header-line", type=values.parse_positive_int, metavar="N",
        help="the number, from 1, of the line that has the column names (default: the first line "
        "that names the column to be read)",
    )  # fmt: skip
    add(
        "--no-header", action="store_true",
        help="the table has no line of column names, so the other flags give columns by their "
        "numbers, from 1",
    )  # fmt: skip
    add(
        "--sheet", metavar="NAME",
        help="the sheet to read from an Excel workbook (default: the first that is visible and not "
        "empty)",
    )  # fmt: skip
    add(
        "--quote", metavar="X",
        help="the character that encloses a CSV or TSV file's cells (default: a double quotation "
        "mark)",
    )  # fmt: skip
    add(
        "--keep-all-rows", action="store_true",
        help="do not skip empty rows, or rows that repeat the header",
    )  # fmt: skip
    add(
        "--no-quoting", action="store_true",
        help="treat quotation marks in a CSV or TSV file as ordinary text",
    )  # fmt: skip


def add_tokenizer_argument(parser: argparse.ArgumentParser, note: str = MODEL_TOKENIZER) -> None:
    parser.add_argument(
        "--tokenizer",
        choices=["web", "text", "words+chars", "words", "spaces"],
        help='how to split texts into tokens: "spaces" splits at white space; "words" finds '
        'lower-case words in any script; "words+chars" also makes a token of each Chinese or '
        'Japanese character; "text" also keeps contractions such as didn\'t whole; "web" also '
        f"removes HTML tags and entities ({note})",
    )


def add_workers_argument(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--workers", type=int, metavar="N", help=f"the number of threads (default: {default})"
    )


def add_language_argument(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--language",
        metavar="NAME",
        help="the language, such as english, whose stemming and stop words search will use "
        f"(default: {default})",
    )


def add_date_format_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--date-format",
        metavar="PATTERN",
        help="how to read dates that are ambiguous: a strptime pattern such as %%d/%%m/%%Y, or "
        "unix or excel for dates that are numbers",
    )


def add_period_arguments(parser: argparse.ArgumentParser, period_help: str) -> None:
    periods = ["day", "week", "month", "quarter", "year"]
    parser.add_argument("--period", choices=periods, help=period_help)
    add_date_format_argument(parser)


def add_topics_file_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "topics", metavar="TOPICS", help="a file of topics that the command topics has saved"
    )


def add_result_count_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", "--count", type=values.parse_positive_int, default=10, metavar="N",
        help="the number of results (default: 10)",
    )  # fmt: skip


def add_changed_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="MODEL",
        help="save the changed model here, and leave the original as it is (default: change the "
        "original)",
    )  # fmt: skip
