"""The commands' arguments and help texts, from which docs/reference/commands.rst is generated.

This module imports neither NumPy nor gensim, so that ``--help`` is fast. In a help text, write a
percent sign as ``%%``, and avoid characters that are markup in reStructuredText.
"""

from __future__ import annotations

import argparse
import functools
import glob
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from gensim_jose import __version__
from gensim_jose.core.secrets import URL_START, redact


class _Parser(argparse.ArgumentParser):
    """A parser that reports an error in one line, without any password that a URL contains."""

    def __init__(self, **options: Any) -> None:
        # Scripts that abbreviate a flag would break whenever a similar flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gensim-jose: error: {redact(message)} (see {self.prog} --help)\n")


class _WarnIfRepeated(argparse.Action):
    """An action that keeps a flag's last value, and warns if that overrides a different value."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        options: argparse.Namespace,
        value: Any,
        flag: str | None = None,
    ) -> None:
        if getattr(options, self.dest) not in (None, value):
            print(f"gensim-jose: warning: only the last {flag} counts", file=sys.stderr)
        setattr(options, self.dest, value)


# Parsers of the flags' values


def _parse_positive_int(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a positive integer, not {text!r}")
    return int(text)


def _parse_sample(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be a number or auto, not {text!r}") from None


def _parse_separator(text: str) -> str:
    separator = "\t" if text in ("tab", "\\t") else text
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one character, or the word tab, not {text!r}")
    return separator


def _parse_topic_count(text: str) -> int | str:
    return text if text == "auto" else _parse_positive_int(text)


def _parse_topic_numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)+", text):
        raise argparse.ArgumentTypeError(f"must be topic numbers such as 3,7, not {text!r}")
    return [int(number) for number in text.split(",")]


def _parse_topic_name(text: str) -> tuple[int, str]:
    number, equals_sign, name = text.partition("=")
    if not equals_sign or not number.isdecimal():
        raise argparse.ArgumentTypeError(
            f"must be a topic's number and name, such as 3=Sport, not {text!r}"
        )
    return int(number), name


def _parse_condition(text: str) -> tuple[str, ...]:
    """Split a filter into its column, its operator and its value."""
    if not (match := re.fullmatch(r"(?s)([^=]*?)(?:(?<!!)(=)(.*)|\s*([<>]=?)\s*([^=<>]+))", text)):
        raise argparse.ArgumentTypeError(
            f"must use =, <, <=, > or >=, as in desk=home or date>=2025-07-01, not {text!r}"
        )
    return tuple(part for part in match.groups() if part is not None)


# Arguments that several commands share

# The arguments of JoSE that `train` passes on unchanged, with their parsers and help texts.
MODEL_OPTIONS: dict[str, tuple[Callable[[str], object], str]] = {
    "vector_size": (int, "the number of dimensions of each vector (default: 100)"),
    "window": (int, "the greatest distance between a word and a context word (default: 7)"),
    "epochs": (
        int,
        "the number of passes over the corpus (default: 10, or 20 for raw text of under 100,000 "
        "tokens)",
    ),
    "min_count": (
        int,
        "ignore words that occur fewer than N times (default: 5; for raw text, 3 under 100,000 "
        "tokens and 2 under 5,000)",
    ),
    "max_final_vocab": (int, "keep at most N of the most frequent words (default: no limit)"),
    "sample": (
        _parse_sample,
        "the threshold for subsampling frequent words; 0 keeps every token, and auto chooses a "
        "threshold from the size of the corpus (default: auto)",
    ),
    "alpha": (float, "the initial learning rate (default: 0.04)"),
    "margin": (
        float,
        "the margin by which the loss requires a true word to outscore a negative sample "
        "(default: 0.3)",
    ),
    "negative": (int, "the number of negative samples for each true word (default: 4)"),
    "seed": (
        int,
        "the random seed; with one, the same input and number of workers give the same model in "
        "every run",
    ),
    "pretrained": (str, "a file in word2vec or GloVe format from which to initialise word vectors"),
    "temp_dir": (
        str,
        "the folder for temporary copies of a large corpus (default: the system's temporary "
        "folder)",
    ),
}
_INPUT_HELP = (
    "a table, a text file with one document on each line, or a folder with one document in each "
    "file; give a path or a URL"
)
_INPUT_OR_STDIN_HELP = f"{_INPUT_HELP}, or - for standard input"
_TEACHER_HELP = "the name or folder of a pretrained sentence-transformers model to learn from"
_DEBUG_HELP = "show the traceback if there is an error"
_TABLE_SUFFIXES = ".csv, .tsv, .jsonl, .json, .parquet or .xlsx"
# The defaults of --tokenizer. `add` and `index` refuse to override the model's, and others do not.
_MODEL_TOKENIZER = "default: the model's tokenizer"
_FIXED_TOKENIZER = "only for a model that was trained on lists of tokens, and so has no tokenizer"


def _add_input_arguments(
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
        "--id-column", action=_WarnIfRepeated, metavar="NAME",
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
        "--separator", type=_parse_separator, metavar="X",
        help="the character between a CSV or TSV file's cells, or the word tab (default: whichever "
        "comma, semicolon, tab or vertical bar splits the header)",
    )  # fmt: skip
    add(
        "--header-line", type=_parse_positive_int, metavar="N",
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


def _add_tokenizer_argument(parser: argparse.ArgumentParser, note: str = _MODEL_TOKENIZER) -> None:
    parser.add_argument(
        "--tokenizer",
        choices=["web", "text", "words+chars", "words", "spaces"],
        help='how to split texts into tokens: "spaces" splits at white space; "words" finds '
        'lower-case words in any script; "words+chars" also makes a token of each Chinese or '
        'Japanese character; "text" also keeps contractions such as didn\'t whole; "web" also '
        f"removes HTML tags and entities ({note})",
    )


def _add_workers_argument(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--workers", type=int, metavar="N", help=f"the number of threads (default: {default})"
    )


def _add_language_argument(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--language",
        metavar="NAME",
        help="the language, such as english, whose stemming and stop words search will use "
        f"(default: {default})",
    )


def _add_date_format_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--date-format",
        metavar="PATTERN",
        help="how to read dates that are ambiguous: a strptime pattern such as %%d/%%m/%%Y, or "
        "unix or excel for dates that are numbers",
    )


def _add_period_arguments(parser: argparse.ArgumentParser, period_help: str) -> None:
    periods = ["day", "week", "month", "quarter", "year"]
    parser.add_argument("--period", choices=periods, help=period_help)
    _add_date_format_argument(parser)


def _add_topics_file_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "topics", metavar="TOPICS", help="a file of topics that the command topics has saved"
    )


def _add_result_count_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", "--count", type=_parse_positive_int, default=10, metavar="N",
        help="the number of results (default: 10)",
    )  # fmt: skip


def _add_changed_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="MODEL",
        help="save the changed model here, and leave the original as it is (default: change the "
        "original)",
    )  # fmt: skip


# Each command's arguments


def _define_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_OR_STDIN_HELP)
    add(
        "-o", "--output", required=True, metavar="MODEL",
        help="the path or URL at which to save the model; the texts are stored in MODEL.texts",
    )  # fmt: skip
    _add_tokenizer_argument(parser, "default: web")
    add(
        "--keep-column", action="append", metavar="NAME",
        help="store this column with each document, so that you can filter, count and report by "
        "it; may be repeated",
    )  # fmt: skip
    add(
        "--no-previews", action="store_true",
        help="store no text at all, not even the start of each; search and retrain need the texts",
    )  # fmt: skip
    add(
        "--keep-texts", action="store_true",
        help="store whole texts; this is the default for a local model, whereas a model at a URL "
        "stores only the start of each text",
    )  # fmt: skip
    _add_language_argument(parser, "that of the model being replaced, if any")
    _add_workers_argument(parser, "one for each core")
    _add_input_arguments(parser, uses_model_columns=False)

    add = parser.add_argument_group("model settings").add_argument
    add(
        "--paper", action="store_true",
        help="train with the update rule and settings of the JoSE paper, in place of the defaults "
        "given here",
    )  # fmt: skip
    add(
        "--pooling", choices=["concentration", "frequency"],
        help="how to weight the words in a document's vector: by how similar the documents that "
        "contain a word are, or by how rare the word is (default: concentration)",
    )  # fmt: skip
    add(
        "--subwords", action="store_true",
        help="estimate the vectors of unknown words from their spelling",
    )  # fmt: skip
    add("--teacher", metavar="NAME", help=_TEACHER_HELP)
    add(
        "--teacher-documents", metavar="N",
        type=lambda text: text if text == "all" else _parse_positive_int(text),
        help="the number of random documents that the teacher encodes, or all (default: 5000)",
    )  # fmt: skip
    for name, (parse_value, help_text) in MODEL_OPTIONS.items():
        metavar = "N" if parse_value is int else "PATH" if parse_value is str else "X"
        add(f"--{name.replace('_', '-')}", type=parse_value, metavar=metavar, help=help_text)

    add = parser.add_argument_group(
        "training on several machines with Ray",
        "The input must be files with one document on each line. No text is stored.",
    ).add_argument
    add("--num-workers", type=_parse_positive_int, metavar="N", help="train on N Ray actors")
    add(
        "--ray-address", metavar="ADDRESS",
        help="train on the Ray cluster at this address (default: the one that RAY_ADDRESS names, "
        "or else a new local cluster)",
    )  # fmt: skip
    add(
        "--documents-url", metavar="PATH",
        help="write the document vectors to this folder or URL, and leave them out of the model",
    )  # fmt: skip
    add(
        "--checkpoint-dir", metavar="PATH",
        help="a folder or URL for checkpoints; running the same command again then resumes after "
        "the last complete epoch",
    )  # fmt: skip


def _define_infer(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help=_INPUT_OR_STDIN_HELP)
    add("--text", action="append", help="a text to use instead of INPUT; may be repeated")
    add(
        "-o", "--output", metavar="FILE",
        help="write the vectors to this .npy, .csv, .tsv or .jsonl file; a .npy file gets a "
        ".keys.json file of ids beside it (default: print the vectors as TSV)",
    )  # fmt: skip
    _add_tokenizer_argument(parser)
    _add_workers_argument(parser, "one for each core")
    _add_input_arguments(parser)


def _define_similar(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="find words that are similar to these words")
    add(
        "--text", action="append",
        help="find documents that are similar to this text; repeat the flag to join several texts",
    )  # fmt: skip
    add(
        "--document", action="append", metavar="ID",
        help="find documents that are similar to the document with this id; repeat the flag to "
        "use the mean of several",
    )  # fmt: skip
    add(
        "--find", choices=["words", "documents"],
        help="what to list (default: words if the query is words, and otherwise documents)",
    )  # fmt: skip
    _add_result_count_argument(parser)
    _add_tokenizer_argument(parser)


def _define_topics(parser: argparse.ArgumentParser) -> None:
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    add = parser.add_argument
    add(
        "-k", "--topics", type=_parse_topic_count, metavar="N",
        help="the number of topics, or auto to choose it from the documents; loaded topics are "
        "merged or split to reach this number (default: 10, or as many as were loaded)",
    )  # fmt: skip
    add(
        "--words", type=_parse_positive_int, metavar="N",
        help="the number of words to list for each topic (default: 10, or as in the loaded file)",
    )  # fmt: skip
    add(
        "--documents", type=_parse_positive_int, default=3, metavar="N",
        help="the number of typical documents to list for each topic (default: 3)",
    )  # fmt: skip
    add(
        "--seed", type=int, default=0, metavar="N",
        help="the random seed for clustering (default: 0)",
    )  # fmt: skip
    add(
        "--texts", dest="inputs", metavar="INPUT", **repeatable,
        help="a file or folder of the model's documents, from which to take the topics' words and "
        "to show more of each text on the HTML page; may be repeated",
    )  # fmt: skip
    add("--csv", metavar="FILE", help="write each document's topic to this CSV file")
    add(
        "--html", metavar="FILE",
        help="write an interactive page with a map of the documents; it includes their kept "
        "columns and the start of their texts",
    )  # fmt: skip
    add(
        "--date-column", metavar="NAME",
        help="the kept column of dates for the HTML page's chart of topics over time (default: the "
        "first that contains dates)",
    )  # fmt: skip
    _add_period_arguments(
        parser,
        "the period by which the HTML page's chart groups dates (default: month, or week or day "
        "if the dates span a short time)",
    )

    add = parser.add_argument_group("defining topics by examples").add_argument
    add(
        "--examples", metavar="TABLE", **repeatable,
        help="make a topic for each label in this table, which has a column of labels and a column "
        "of either ids or texts of the model's documents; may be repeated",
    )  # fmt: skip
    add(
        "--label-column", action=_WarnIfRepeated, metavar="NAME",
        help="the column of the examples' table that contains the labels (default: label)",
    )  # fmt: skip
    add(
        "--allow-none", action="store_true",
        help="give no topic to documents that resemble none of the examples",
    )  # fmt: skip
    add(
        "--to-label", metavar="FILE",
        help="write a CSV file of up to 30 documents that would be most useful to label next",
    )  # fmt: skip

    add = parser.add_argument_group("saving and editing topics").add_argument
    add(
        "--save", metavar="FILE",
        help="save the topics to this JSON file, for later use and for the commands place, count "
        "and report",
    )  # fmt: skip
    add("--load", metavar="FILE", help="start from the topics in this file, instead of clustering")
    add(
        "--refit", action="store_true",
        help="update the loaded topics: assign the new documents to them, and add a topic for each "
        "new subject",
    )  # fmt: skip
    add(
        "--name", type=_parse_topic_name, metavar="N=NAME", **repeatable,
        help="give topic N a name, as in 3=Sport; may be repeated",
    )  # fmt: skip
    add(
        "--merge", type=_parse_topic_numbers, metavar="N,N", **repeatable,
        help="merge two or more topics, as in 3,7, into one with the first number; may be repeated",
    )  # fmt: skip
    add(
        "--split", type=int, metavar="N", **repeatable,
        help="split topic N into two topics with new numbers; may be repeated",
    )  # fmt: skip
    _add_tokenizer_argument(parser)
    _add_input_arguments(parser)


def _define_add(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_OR_STDIN_HELP)
    add(
        "--repeats", choices=["add", "skip"],
        help="what to do with rows that repeat a stored text, with another id or with none "
        "(default: add them, but stop with an error if the input seems to overlap the model's "
        "documents)",
    )  # fmt: skip
    add(
        "--no-retrain", action="store_true",
        help="do not retrain even if the number of documents has doubled, so that the existing "
        "documents keep their vectors",
    )  # fmt: skip
    _add_date_format_argument(parser)
    _add_changed_model_argument(parser)
    add(
        "--index", metavar="FILE",
        help="add the rows to this index too; needed only for a standalone index, or an index of a "
        "subset",
    )  # fmt: skip
    add(
        "--keep-column", action="append", metavar="NAME",
        help="store this column with each document; may be repeated (default: the columns that the "
        "model already keeps)",
    )  # fmt: skip
    add(
        "--no-previews", action="store_true",
        help="store none of this input's texts, not even the start of each",
    )  # fmt: skip
    add(
        "--keep-texts", action="store_true",
        help="store the whole texts of this input, including rows that the model already has, and "
        "of later inputs",
    )  # fmt: skip
    _add_tokenizer_argument(parser, _FIXED_TOKENIZER)
    _add_input_arguments(parser)


def _define_remove(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "ids", nargs="+", metavar="ID",
        help="the id of a document to remove, or its number if the documents have no ids",
    )  # fmt: skip
    _add_changed_model_argument(parser)
    add(
        "--index", metavar="FILE",
        help="remove the documents from this index too; needed only for an index that has its own "
        "copy of their words, such as a standalone index",
    )  # fmt: skip


def _define_retrain(parser: argparse.ArgumentParser) -> None:
    _add_changed_model_argument(parser)
    _add_workers_argument(parser, "as many as the model was trained with")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--teacher", metavar="NAME", help=f"{_TEACHER_HELP} (default: the model's teacher, if any)")
    add("--no-teacher", action="store_true", help="use no teacher, even if the model had one")


def _define_place(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_topics_file_argument(parser)
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    add(
        "-o", "--output", required=True, metavar="FILE",
        help=f"the table to write: a {_TABLE_SUFFIXES} file",
    )  # fmt: skip
    add(
        "--topic-column", default="topic", metavar="NAME",
        help="the name of the new column of topic numbers, and the prefix of the other new "
        "columns' names (default: topic)",
    )  # fmt: skip
    add(
        "--min-fit", type=float, metavar="X",
        help="give no topic to a row whose cosine similarity to its topic's centroid is below X, "
        "which is from -1 to 1 (default: give none to rows that resemble no document of the "
        "topics)",
    )  # fmt: skip
    _add_tokenizer_argument(parser)
    _add_input_arguments(parser)


def _define_count(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_topics_file_argument(parser)
    add(
        "--by", required=True, action="append", metavar="NAME",
        help="the kept column to count by; repeat the flag to count by a combination of columns",
    )  # fmt: skip
    _add_period_arguments(
        parser, "group a column of dates by this period (default: count each distinct value)"
    )
    add("-o", "--output", metavar="FILE", help=f"also write the counts to a {_TABLE_SUFFIXES} file")
    add("--plot", metavar="FILE", help="draw a stacked bar chart in a .png, .svg or .pdf file")


def _define_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_topics_file_argument(parser)
    add(
        "--by", action=_WarnIfRepeated, metavar="NAME",
        help="a kept column that divides the documents into segments; the report compares each "
        "topic's share across the segments",
    )  # fmt: skip
    add(
        "--mean", action=_WarnIfRepeated, metavar="NAME",
        help="a kept column of numbers to average within each topic",
    )  # fmt: skip
    add(
        "--date-column", metavar="NAME",
        help="the kept column of dates by which to compare the last two periods (default: the kept "
        "column that contains dates, if there is one)",
    )  # fmt: skip
    _add_period_arguments(
        parser, "the length of the two latest periods, which the report compares (default: month)"
    )
    add(
        "-o", "--output", metavar="FILE",
        help="also write the report, with each topic's words and quotations, to an .xlsx, .csv or "
        ".html file",
    )  # fmt: skip


def _define_index(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_OR_STDIN_HELP)
    add("-o", "--output", required=True, metavar="INDEX", help="where to save the index")
    add(
        "--standalone", action="store_true",
        help="copy every document's words into the index, so that it works without MODEL.texts",
    )  # fmt: skip
    _add_language_argument(parser, "the model's")
    add(
        "--keep-column", action="append", metavar="NAME",
        help="store this column for the index, so that searches can filter by it; may be repeated "
        "(default: the columns that the model keeps)",
    )  # fmt: skip
    add(
        "--no-previews", action="store_true",
        help="do not store the start of each text that the model lacks",
    )  # fmt: skip
    _add_tokenizer_argument(parser, _FIXED_TOKENIZER)
    _add_input_arguments(parser)


def _define_search(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "words", nargs="+", metavar="QUERY",
        help="the words to search for; if the first of them is the path of an index file, that "
        "index is searched",
    )  # fmt: skip
    _add_language_argument(parser, "the model's; an index always uses its own")
    _add_result_count_argument(parser)
    add(
        "--where", type=_parse_condition, action="append", default=[], metavar="COLUMN=VALUE",
        help="find only documents that have this value in a kept column. For numbers and dates you "
        "can also use >=, >, <= and <, in the shell's quotes. If the flag is repeated, every "
        "condition must hold, except that several = conditions on one column are alternatives",
    )  # fmt: skip


def _define_evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--word-pairs", action="extend", nargs="+", default=[], metavar="FILE",
        help="score the word vectors against these files, in which each line has two words and "
        "their similarity, as in WordSim353",
    )  # fmt: skip
    add(
        "--labels", action=_WarnIfRepeated, metavar="FILE",
        help="score the document vectors by clustering and classification against these labels: "
        "a table, or a text file with one label on each line; without ids, the labels must be in "
        "the order of the model's documents",
    )  # fmt: skip
    add(
        "--label-column", action=_WarnIfRepeated, metavar="NAME",
        help="the column of the labels' table that contains the labels (default: label)",
    )  # fmt: skip
    add(
        "--split-column", metavar="NAME",
        help="a column of the labels' table that says train or test for each row, to split the "
        "documents for classification (default: random splits)",
    )  # fmt: skip
    _add_input_arguments(parser, has_text=False, uses_model_columns=False)


def _define_export(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o", "--output", required=True, metavar="PATH",
        help="the file to write or, for the formats projector and model2vec, the folder",
    )  # fmt: skip
    add(
        "--format", choices=["word2vec", "word2vec-binary", "npy", "projector", "model2vec"],
        help="the format to write: word2vec's text or binary format, a NumPy array with a "
        ".keys.json file, files for TensorFlow's Embedding Projector, or a Model2Vec encoder "
        "(default: npy for the suffix .npy, word2vec-binary for .bin, and otherwise word2vec)",
    )  # fmt: skip
    add(
        "--vectors", choices=["words", "documents"], default="words",
        help="which vectors to export (default: words)",
    )  # fmt: skip
    add(
        "--previews", action="store_true",
        help="include the start of each text, when exporting documents in the format projector",
    )  # fmt: skip
    _add_tokenizer_argument(parser, f"used only by the format model2vec; {_MODEL_TOKENIZER}")


class _Command(NamedTuple):
    """A subcommand's arguments and help. The module of the same name runs it."""

    define_arguments: Callable[[argparse.ArgumentParser], None]
    summary: str  # for the list of commands
    description: str  # for the command's own help


_COMMANDS = {
    "train": _Command(
        _define_train,
        "train a model on raw text",
        "Train a new model on raw text, and save it together with the texts. A model that is "
        "already at the output is replaced, and documents that were removed from it are left out.",
    ),
    "infer": _Command(
        _define_infer,
        "compute vectors for new texts",
        "Compute a vector for each input text. The model is not changed.",
    ),
    "similar": _Command(
        _define_similar,
        "find the most similar words or documents",
        "List the words or documents that are most similar to a query, by cosine similarity. The "
        "query is either words, a text, or one of the model's documents.",
    ),
    "topics": _Command(
        _define_topics,
        "group the documents into topics",
        "Group the model's documents into topics, and list each topic's words and typical "
        "documents. Topics are numbered from 1. They can be saved, edited and updated.",
    ),
    "add": _Command(
        _define_add,
        "add documents to a model",
        "Add the input's new rows to a model, learn their words, and report new words and "
        "subjects. Rows that the model already has only get their kept columns updated. If the "
        "number of documents has doubled since the last full training, the model is retrained.",
    ),
    "remove": _Command(
        _define_remove,
        "remove documents from a model",
        "Erase documents from a model and its stored texts, and subtract their words from the "
        "vocabulary's counts. If any id is unknown, nothing is removed.",
    ),
    "retrain": _Command(
        _define_retrain,
        "train a model again on its stored texts",
        "Train a model from scratch on its stored texts. Documents keep their ids and their "
        "topics, but every vector changes.",
    ),
    "place": _Command(
        _define_place,
        "copy a table, adding each row's topic",
        "Write a copy of a table, with new columns that give each row's topic. The model and the "
        "topics are not changed.",
    ),
    "count": _Command(
        _define_count,
        "count each topic's documents by a column, or over time",
        "Count the documents in each topic, for each value of a kept column or each period of "
        "time.",
    ),
    "report": _Command(
        _define_report,
        "summarise the topics in a table for a presentation",
        "Make a table of each topic's size and share, and optionally of its change over time, its "
        "share in each segment and the mean of a column.",
    ),
    "index": _Command(
        _define_index,
        "write a search index of chosen documents",
        "Write a search index of the input's documents. You need one only to search part of the "
        "model's documents, or documents that the model lacks, or if the model stores no texts.",
    ),
    "search": _Command(
        _define_search,
        "search the documents by meaning and keywords",
        "Search the model's documents by meaning and keywords together. Put a phrase in quotation "
        "marks, inside the shell's own, to find only documents that contain it.",
    ),
    "evaluate": _Command(
        _define_evaluate,
        "score a model against labels or word pairs",
        "Score a model's document vectors against labels, its word vectors against ratings of "
        "word similarity, or both.",
    ),
    "export": _Command(
        _define_export,
        "write the vectors in a format for other programs",
        "Write a model's word or document vectors in a format that other programs read.",
    ),
}


@functools.cache
def all_flags() -> set[str]:
    """Return the long flags that the commands define."""
    parser = argparse.ArgumentParser(conflict_handler="resolve")
    for command in _COMMANDS.values():
        command.define_arguments(parser)
    return set(re.findall(r"--[a-z-]+", parser.format_usage()))


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="gensim-jose",
        description="Train word and document vectors, and use them for topics and search.",
    )
    parser.add_argument("--version", action="version", version=f"gensim-jose {__version__}")
    parser.add_argument("--debug", action="store_true", help=_DEBUG_HELP)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.summary, description=command.description
        )
        add = subparser.add_argument
        if name != "train":
            add("model", metavar="MODEL", help="the path or URL of a saved model")
        command.define_arguments(subparser)
        # A default here would override a --debug that was given before the command's name.
        add("--debug", action="store_true", default=argparse.SUPPRESS, help=_DEBUG_HELP)
        add("--json", action="store_true", help="print the result as JSON")
        add("-q", "--quiet", action="store_true", help="do not show progress")
    return parser


def _expand_wildcards(name: str, parser: argparse.ArgumentParser) -> list[str]:
    """Expand ``*`` and ``?``, as Windows' shells do not. No file name there can contain either."""
    if URL_START.match(name) or not re.search("[*?]", name.removeprefix("\\\\?\\")):
        return [name]
    files = sorted(glob.glob(name.replace("[", "[[]")))  # A bracket is an ordinary character.
    if not files:
        parser.error(f"no file matches {name}")
    return files


def parse(argv: list[str] | None) -> argparse.Namespace:
    """Parse a command line. Unlike argparse, allow more inputs, words or ids after a flag."""
    parser = make_parser()
    options, extras = parser.parse_known_args(argv)
    # Find the list that takes the extra arguments. The inputs of `topics` come only from --texts.
    list_names = {"similar": "words", "search": "words", "remove": "ids", "topics": ""}
    positionals = getattr(options, list_names.get(options.command, "inputs"), None)
    has_unknown_flag = any(item.startswith("-") and item != "-" for item in extras)
    if extras and (positionals is None or has_unknown_flag):
        parser.prog += f" {options.command}"
        parser.error(f"unrecognized arguments: {' '.join(extras)}")
    if positionals is not None:
        positionals.extend(extras)
    for attribute in ("inputs", "word_pairs"):
        if sys.platform == "win32" and (names := getattr(options, attribute, None)):
            files = [file for name in names for file in _expand_wildcards(name, parser)]
            setattr(options, attribute, files)
    return options
