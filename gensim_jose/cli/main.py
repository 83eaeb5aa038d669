"""The entry point: runs a command, and turns a mistake into one line."""

from __future__ import annotations

import importlib
import logging
import re
import sys

from gensim_jose.cli import streams
from gensim_jose.cli.parser import all_flags, parse
from gensim_jose.core.display import described, plain
from gensim_jose.core.secrets import redact

_MISTAKES = (ValueError, TypeError, OSError, RuntimeError, ImportError, MemoryError)
# Python's arguments whose flags have other names.
_OTHER_FLAGS = {
    "text=": "--text-column",
    "id=": "--id-column",
    "keep=": "--keep-column",
    "header=False": "--no-header",
    "quote=None": "--no-quoting",
    "allow_none=True": "--allow-none",
    "keep_all_rows=True": "--keep-all-rows",
    "keep_texts=True": "--keep-texts",
    "no_ids=True": "--no-ids",
    "repeats='add'": "--repeats add",
    "repeats='skip'": "--repeats skip",
}
# What these modules log at the level INFO is the commands' progress.
_PROGRESS = "gensim_jose.collection", "gensim_jose.storage.locking", "gensim_jose.corpus.tables"
_ARGUMENT = re.compile(r"(?<!\S)([a-z_]+)(?:=(?:('[^' ]*')|([\w.-]*\w|))|(?![\w/:]|\.\w))")


def _in_command_terms(message: str) -> str:
    """The library's messages name Python's arguments, as in ``min_count=5``. Name their flags."""

    def as_flag(match: re.Match[str]) -> str:
        flag, value = f"--{match[1].replace('_', '-')}", match[2] or match[3]
        if flag not in all_flags() or not re.search("[_=]", match[0]):
            return match[0]
        return f"{flag} {value}" if value else flag

    message = _ARGUMENT.sub(lambda match: _OTHER_FLAGS.get(match[0]) or as_flag(match), message)
    return plain(redact(message))


class _Messages(logging.Handler):
    """Prints warnings and progress, each only once."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        is_warning, message = record.levelno >= logging.WARNING, record.getMessage()
        if (is_warning or record.name.startswith(_PROGRESS)) and message not in self._printed:
            self._printed.add(message)
            print(
                "gensim-jose: warning: " * is_warning + _in_command_terms(message), file=sys.stderr
            )


def main(argv: list[str] | None = None) -> int:
    streams.set_up()
    options = parse(argv)
    logger, handler = logging.getLogger("gensim_jose"), _Messages()
    level = logger.level
    logger.setLevel(logging.WARNING if options.quiet else logging.INFO)
    logger.addHandler(handler)
    try:
        importlib.import_module(f"gensim_jose.cli.{options.command}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("gensim-jose: interrupted", file=sys.stderr)
        return 130
    except _MISTAKES as error:
        if options.debug:
            raise
        if streams.is_closed_pipe(error):
            streams.drop_output()
            return 141
        print(f"gensim-jose: error: {_in_command_terms(described(error))}", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return 0
