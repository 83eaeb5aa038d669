"""The command's arguments. This imports nothing heavy, so that ``--help`` answers at once."""

from __future__ import annotations

import argparse
import functools
import glob
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from gensim_jose import __version__
from gensim_jose.core.secrets import URL_START, redact


def _sample(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be a number or auto, not {text!r}") from None


# Arguments of JoSE that `train` passes on.
MODEL_OPTIONS: dict[str, tuple[Callable[[str], object], str]] = {
    "vector_size": (int, "dimensions"),
    "window": (int, "greatest distance between a word and its context"),
    "epochs": (int, "passes over the corpus"),
    "min_count": (int, "leave out words that are rarer than this"),
    "max_final_vocab": (int, "keep only this many words"),
    "sample": (_sample, "subsampling threshold, or auto; 0 keeps every token"),
    "alpha": (float, "starting learning rate"),
    "margin": (float, "by how much a true word must outscore a negative one"),
    "negative": (int, "negative words for each positive one"),
    "seed": (int, "gives the same model in every run with as many workers"),
    "pretrained": (str, "word2vec-format file to start words from"),
    "temp_dir": (str, "where to keep a large corpus during training"),
}
_INPUT_HELP = "a table, text of one document a line, or a folder of text files; a path, a URL or -"
_TEACHER_HELP = "a sentence-transformers model to learn from, by name or folder"
_DEBUG_HELP = "show the traceback of an error"
_DATE_FORMAT_HELP = "such as %%d/%%m/%%Y, unix or excel"
_TABLE_HELP = ".csv, .tsv, .jsonl, .json, .parquet or .xlsx"
_FORMATS = ["lines", "csv", "tsv", "jsonl", "json", "parquet", "xlsx"]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gensim-jose: error: {redact(message)} (see {self.prog} --help)\n")


class _Once(argparse.Action):
    """As usual the last value counts, but the others were perhaps meant to count too."""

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


def _separator(text: str) -> str:
    separator = "\t" if text in ("tab", "\\t") else text
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one character, or the word tab, not {text!r}")
    return separator


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


def _add_reading(parser: argparse.ArgumentParser, text: bool = True) -> None:
    add = parser.add_argument_group("reading").add_argument
    add("--format", choices=_FORMATS, help="by default, from the suffix")
    if text:
        add("--text-column", action="append", metavar="NAME", help="default: text; may be repeated")
    add(
        "--id-column",
        action=_Once,
        metavar="NAME",
        help="default: id if there is one, else numbers from 0",
    )
    add("--no-ids", action="store_true", help="number the rows, even if a column is named id")
    add("--encoding", metavar="NAME", help="default: UTF-8, or what a byte-order mark says")
    add("--separator", type=_separator, metavar="X", help="default: a comma, semicolon, tab or bar")
    add("--header-line", type=_positive, metavar="N", help="default: the first to name the column")
    add("--no-header", action="store_true", help="the first row is data; number columns from 1")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first)")
    add("--quote", metavar="X", help="what encloses a cell (default: a double quotation mark)")
    add("--keep-all-rows", action="store_true", help="even empty ones, and any like the header")
    add("--no-quoting", action="store_true", help="quotation marks in a table are ordinary text")


def _add_tokenizer(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--tokenizer",
        choices=["web", "text", "words+chars", "words", "spaces"],
        help="lower-case words in any script; the same, but cut at apostrophes; that without "
        f"single Chinese and Japanese characters; or split at white space (default: {default})",
    )


def _add_keeping(parser: argparse.ArgumentParser, whole_texts: bool = True) -> None:
    add = parser.add_argument
    add("--keep-column", action="append", metavar="NAME", help="store it too; may be repeated")
    add("--no-previews", action="store_true", help="store none of these texts")
    if whole_texts:
        add("--keep-texts", action="store_true", help="store whole texts, from now on")


def _add_language(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--language", metavar="NAME", help="such as english, for stems and stop words in search"
    )


def _add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="threads (default: every core)")


def _train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    add("-o", "--output", required=True, metavar="MODEL", help="where to save the model")
    _add_tokenizer(parser, "web")
    _add_keeping(parser)
    _add_language(parser)
    _add_workers(parser)
    _add_reading(parser)
    add = parser.add_argument_group("model (the defaults are JoSE's)").add_argument
    add("--paper", action="store_true", help="use the paper's update and settings")
    add("--pooling", choices=["concentration", "frequency"], help="what weighs a document's words")
    add("--subwords", action="store_true", help="guess unseen words from their spelling")
    add("--teacher", metavar="NAME", help=_TEACHER_HELP)
    add(
        "--teacher-documents",
        type=lambda text: text if text == "all" else _positive(text),
        metavar="N",
        help="how many documents the teacher reads, or all (default: 5000)",
    )
    for name, (kind, text) in MODEL_OPTIONS.items():
        metavar = "N" if kind is int else "PATH" if kind is str else "X"
        add(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=text)
    add = parser.add_argument_group("across machines (text lines only)").add_argument
    add("--num-workers", type=_positive, metavar="N", help="train on this many Ray actors")
    add("--ray-address", metavar="ADDRESS", help="default: a local cluster")
    add("--documents-url", metavar="PATH", help="write document vectors here, not in the model")
    add("--checkpoint-dir", metavar="PATH", help="a folder or URL from which a run can resume")


def _infer(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help=_INPUT_HELP)
    add("--text", action="append", help="a document, in place of INPUT; may be repeated")
    add("-o", "--output", metavar="FILE", help=".npy, .csv, .tsv or .jsonl (default: print TSV)")
    _add_tokenizer(parser, "the model's")
    _add_workers(parser)
    _add_reading(parser)


def _similar(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="find words near these")
    add("--text", action="append", help="find documents near this text; may be repeated")
    add("--document", action="append", metavar="ID", help="or near this one; may be repeated")
    add("--find", choices=["words", "documents"], help="look among these instead")
    add("-n", "--count", type=_positive, default=10, metavar="N", help="default: 10")
    _add_tokenizer(parser, "the model's")


def _number_of_topics(text: str) -> int | str:
    return text if text == "auto" else _positive(text)


def _numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)+", text):
        raise argparse.ArgumentTypeError(f"must be like 3,7, not {text!r}")
    return [int(number) for number in text.split(",")]


def _pair(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"must have an = in it, not {text!r}")
    return key, value


def _condition(text: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(r"(?s)([^=]*?)(?:(=)(.*)|\s*([<>]=?)\s*([^=<>]+))", text)):
        raise argparse.ArgumentTypeError(
            f"must be like desk=home or date>=2025-07-01, not {text!r}"
        )
    return tuple(part for part in match.groups() if part is not None)


def _naming(text: str) -> tuple[int, str]:
    number, name = _pair(text)
    if not number.isdecimal():
        raise argparse.ArgumentTypeError(f"must be like 3=Sport, not {text!r}")
    return int(number), name


def _add_dates(parser: argparse.ArgumentParser, period: str) -> None:
    add = parser.add_argument
    add("--period", choices=["day", "week", "month", "quarter", "year"], help=period)
    add("--date-format", metavar="PATTERN", help=_DATE_FORMAT_HELP)


def _topics(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-k", "--topics", type=_number_of_topics, metavar="N", help="or auto (default: 10)")
    add("--words", type=_positive, metavar="N", help="for each topic (default: 10)")
    add("--documents", type=_positive, default=3, metavar="N", help="for each topic (default: 3)")
    add("--seed", type=int, default=0, metavar="N")
    add(
        "--texts", dest="inputs", action="append", default=[], metavar="INPUT",
        help="the model's documents, to show more of them on the page; may be repeated",
    )  # fmt: skip
    add("--csv", metavar="FILE", help="write each document's topic")
    add("--html", metavar="FILE", help="write a page to explore, with a map of the documents")
    add("--date-column", metavar="NAME", help="a kept column, for the page's topics over time")
    _add_dates(parser, "of those")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add = parser.add_argument_group("topics from examples").add_argument
    add("--examples", metavar="TABLE", help="ids and their labels; may be repeated", **repeated)
    add("--label-column", action=_Once, metavar="NAME", help="default: label")
    add("--allow-none", action="store_true", help="leave out the rows that are like no example")
    add("--to-label", metavar="FILE", help="write a CSV of the rows whose labels would help most")
    add = parser.add_argument_group("topics that last").add_argument
    add("--save", metavar="FILE", help="store the topics")
    add("--load", metavar="FILE", help="use stored topics; with -k, a coarser or finer view")
    add("--refit", action="store_true", help="place new documents, and give new subjects topics")
    add("--name", type=_naming, metavar="N=NAME", help="name a topic", **repeated)
    add("--merge", type=_numbers, metavar="N,N", help="make topics one", **repeated)
    add("--split", type=int, metavar="N", help="split a topic in two", **repeated)
    _add_tokenizer(parser, "the model's")
    _add_reading(parser)


def _add_changing(parser: argparse.ArgumentParser, index: bool = True) -> None:
    parser.add_argument("-o", "--output", metavar="MODEL", help="default: replace MODEL")
    if index:
        parser.add_argument("--index", metavar="FILE", help="change this standalone index too")


def _retrain(parser: argparse.ArgumentParser) -> None:
    _add_changing(parser, index=False)
    _add_workers(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--teacher", metavar="NAME", help=f"{_TEACHER_HELP} (default: the same as before)")
    add("--no-teacher", action="store_true", help="learn from the texts alone")


def _add(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    add("--repeats", choices=["add", "skip"], help="rows that have a stored text, but not its id")
    add("--no-retrain", action="store_true", help="keep the vectors, even if the model has doubled")
    add("--date-format", metavar="PATTERN", help=_DATE_FORMAT_HELP)
    _add_changing(parser)
    _add_keeping(parser)
    _add_tokenizer(parser, "the model's")
    _add_reading(parser)


def _remove(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID")
    _add_changing(parser)


def _place(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("topics", metavar="TOPICS", help="a file from topics --save")
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    add("-o", "--output", required=True, metavar="FILE", help=_TABLE_HELP)
    add("--topic-column", default="topic", metavar="NAME", help="default: topic")
    add("--min-fit", type=float, metavar="X", help="the least cosine to a topic that counts")
    _add_tokenizer(parser, "the model's")
    _add_reading(parser)


def _count(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("topics", metavar="TOPICS", help="a file from topics --save")
    add(
        "--by",
        required=True,
        action="append",
        metavar="NAME",
        help="a kept column; may be repeated",
    )
    _add_dates(parser, "for a column of dates")
    add("-o", "--output", metavar="FILE", help=_TABLE_HELP)
    add("--plot", metavar="FILE", help=".png, .svg or .pdf")


def _report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("topics", metavar="TOPICS", help="a file from topics --save")
    add("--by", action=_Once, metavar="NAME", help="a kept column of segments to compare")
    add("--mean", action=_Once, metavar="NAME", help="a kept column of numbers to average")
    add("--date-column", metavar="NAME", help="for the change (default: the column of dates)")
    _add_dates(parser, "for the change (default: month)")
    add("-o", "--output", metavar="FILE", help=".xlsx, .csv or .html")


def _index(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    add("-o", "--output", required=True, metavar="INDEX", help="where to save the index")
    add("--standalone", action="store_true", help="copy the words, so that it needs no MODEL.texts")
    _add_language(parser)
    _add_keeping(parser, whole_texts=False)
    _add_tokenizer(parser, "the model's")
    _add_reading(parser)


def _search(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="QUERY", help="a file from the command index may come first")
    _add_language(parser)
    add("-n", "--count", type=_positive, default=10, metavar="N", help="default: 10")
    add(
        "--where", type=_condition, action="append", default=[], metavar="COLUMN=VALUE",
        help="or with >=, >, <= or < for a number or a date, in quotes. May be repeated; of one "
        "column's values, any will do",
    )  # fmt: skip


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--word-pairs", action="extend", nargs="+", default=[], metavar="FILE", help="as WordSim353"
    )
    add("--labels", action=_Once, metavar="FILE", help="a table of labels, or one label a line")
    add("--label-column", action=_Once, metavar="NAME", help="default: label")
    add("--split-column", metavar="NAME", help="holds train or test (default: random splits)")
    _add_reading(parser, text=False)


def _export(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o",
        "--output",
        required=True,
        metavar="PATH",
        help="a file; for projector and model2vec, a folder",
    )
    add(
        "--format",
        choices=["word2vec", "word2vec-binary", "npy", "projector", "model2vec"],
        help="default: npy for .npy, word2vec-binary for .bin, else word2vec",
    )
    add("--vectors", choices=["words", "documents"], default="words", help="default: words")
    add("--previews", action="store_true", help="for projector: with the start of each text")
    _add_tokenizer(parser, "the model's")


_COMMANDS = {
    "train": (_train, "train a model on raw text"),
    "infer": (_infer, "give new documents their vectors"),
    "similar": (_similar, "find the nearest words or documents"),
    "topics": (_topics, "cluster the documents and describe each cluster"),
    "add": (_add, "add documents, learn their words, and say what is new"),
    "remove": (_remove, "remove documents from a model"),
    "retrain": (_retrain, "train a model again on its stored texts"),
    "place": (_place, "write a table out again, with each row's topic"),
    "count": (_count, "count the documents of each topic by a column, or over time"),
    "report": (_report, "make a table of the topics for a presentation"),
    "index": (_index, "make a search index of some documents, or of others"),
    "search": (_search, "search by meaning and keywords"),
    "evaluate": (_evaluate, "score a model against labels or word pairs"),
    "export": (_export, "write the vectors for other programs"),
}


@functools.cache
def all_flags() -> set[str]:
    parser = argparse.ArgumentParser(conflict_handler="resolve")
    for add_arguments, _ in _COMMANDS.values():
        add_arguments(parser)
    return set(re.findall(r"--[a-z-]+", parser.format_usage()))


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gensim-jose", description="Word and document vectors on the sphere.")
    parser.add_argument("--version", action="version", version=f"gensim-jose {__version__}")
    parser.add_argument("--debug", action="store_true", help=_DEBUG_HELP)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_arguments, text) in _COMMANDS.items():
        command = commands.add_parser(name, help=text, description=f"{text.capitalize()}.")
        if name != "train":
            command.add_argument("model", metavar="MODEL", help="a saved model")
        add_arguments(command)
        command.add_argument(
            "--debug", action="store_true", default=argparse.SUPPRESS, help=_DEBUG_HELP
        )
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    return parser


def _expanded(name: str, parser: argparse.ArgumentParser) -> list[str]:
    """Windows' shells leave ``*`` and ``?`` to the program. No name there can hold either."""
    if URL_START.match(name) or not re.search("[*?]", name.removeprefix("\\\\?\\")):
        return [name]
    found = sorted(glob.glob(name.replace("[", "[[]")))
    if not found:
        parser.error(f"no file matches {name}")
    return found


def parse(argv: list[str] | None) -> argparse.Namespace:
    """Parse, letting inputs and words follow a flag, which argparse's subcommands do not."""
    parser = make_parser()
    options, rest = parser.parse_known_args(argv)
    lists = {"similar": "words", "search": "words", "remove": "ids", "topics": ""}
    free = getattr(options, lists.get(options.command, "inputs"), None)
    if rest and (free is None or any(item.startswith("-") and item != "-" for item in rest)):
        parser.prog += f" {options.command}"
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if free is not None:
        free.extend(rest)
    for files in ("inputs", "word_pairs"):
        if sys.platform == "win32" and (names := getattr(options, files, None)):
            setattr(options, files, [file for name in names for file in _expanded(name, parser)])
    return options
