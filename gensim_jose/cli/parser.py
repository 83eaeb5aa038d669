"""The list of commands, and the parser of the command line."""

from __future__ import annotations

import argparse
import functools
import glob
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from gensim_jose import __version__
from gensim_jose.cli.arguments import commands, shared
from gensim_jose.core.secrets import URL_START, redact


class _Parser(argparse.ArgumentParser):
    """A parser that reports an error in one line, without any password that a URL contains."""

    def __init__(self, **options: Any) -> None:
        # Scripts that abbreviate a flag would break whenever a similar flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gensim-jose: error: {redact(message)} (see {self.prog} --help)\n")


class _Command(NamedTuple):
    """A subcommand's arguments and help. The module of the same name runs it."""

    define_arguments: Callable[[argparse.ArgumentParser], None]
    summary: str  # for the list of commands
    description: str  # for the command's own help


_COMMANDS = {
    "train": _Command(
        commands.define_train,
        "train a model on raw text",
        "Train a new model on raw text, and save it together with the texts. A model that is "
        "already at the output is replaced, and documents that were removed from it are left out.",
    ),
    "infer": _Command(
        commands.define_infer,
        "compute vectors for new texts",
        "Compute a vector for each input text. The model is not changed.",
    ),
    "similar": _Command(
        commands.define_similar,
        "find the most similar words or documents",
        "List the words or documents that are most similar to a query, by cosine similarity. The "
        "query is either words, a text, or one of the model's documents.",
    ),
    "topics": _Command(
        commands.define_topics,
        "group the documents into topics",
        "Group the model's documents into topics, and list each topic's words and typical "
        "documents. Topics are numbered from 1. They can be saved, edited and updated.",
    ),
    "add": _Command(
        commands.define_add,
        "add documents to a model",
        "Add the input's new rows to a model, learn their words, and report new words and "
        "subjects. Rows that the model already has only get their kept columns updated. If the "
        "number of documents has doubled since the last full training, the model is retrained.",
    ),
    "remove": _Command(
        commands.define_remove,
        "remove documents from a model",
        "Erase documents from a model and its stored texts, and subtract their words from the "
        "vocabulary's counts. If any id is unknown, nothing is removed.",
    ),
    "retrain": _Command(
        commands.define_retrain,
        "train a model again on its stored texts",
        "Train a model from scratch on its stored texts. Documents keep their ids and their "
        "topics, but every vector changes.",
    ),
    "place": _Command(
        commands.define_place,
        "copy a table, adding each row's topic",
        "Write a copy of a table, with new columns that give each row's topic. The model and the "
        "topics are not changed.",
    ),
    "count": _Command(
        commands.define_count,
        "count each topic's documents by a column, or over time",
        "Count the documents in each topic, for each value of a kept column or each period of "
        "time.",
    ),
    "report": _Command(
        commands.define_report,
        "summarise the topics in a table for a presentation",
        "Make a table of each topic's size and share, and optionally of its change over time, its "
        "share in each segment and the mean of a column.",
    ),
    "index": _Command(
        commands.define_index,
        "write a search index of chosen documents",
        "Write a search index of the input's documents. You need one only to search part of the "
        "model's documents, or documents that the model lacks, or if the model stores no texts.",
    ),
    "search": _Command(
        commands.define_search,
        "search the documents by meaning and keywords",
        "Search the model's documents by meaning and keywords together. Put a phrase in quotation "
        "marks, inside the shell's own, to find only documents that contain it.",
    ),
    "evaluate": _Command(
        commands.define_evaluate,
        "score a model against labels or word pairs",
        "Score a model's document vectors against labels, its word vectors against ratings of "
        "word similarity, or both.",
    ),
    "export": _Command(
        commands.define_export,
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
    parser.add_argument("--debug", action="store_true", help=shared.DEBUG_HELP)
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
        add("--debug", action="store_true", default=argparse.SUPPRESS, help=shared.DEBUG_HELP)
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
