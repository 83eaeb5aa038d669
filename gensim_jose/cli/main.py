"""The entry point, which runs a command, prints its log messages, and reports any error."""

from __future__ import annotations

import atexit
import gc
import importlib
import logging
import re
import sys

from gensim_jose.cli import streams
from gensim_jose.cli.parser import all_flags, parse
from gensim_jose.core.display import described, plain
from gensim_jose.core.secrets import redact

# These are reported in one line, without a traceback.
_USER_ERRORS = (ValueError, TypeError, OSError, RuntimeError, ImportError, MemoryError)
# Python arguments, as messages write them, whose flags cannot be derived from their names.
_IRREGULAR_FLAGS = {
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
# The INFO messages of these loggers are shown as progress. Those of other loggers are not shown.
_PROGRESS_LOGGERS = (
    "gensim_jose.collection",
    "gensim_jose.storage.locking",
    "gensim_jose.corpus.tables",
)
# Matches name, name= and name=value. The groups are the name, a quoted value and a bare value.
_PYTHON_ARGUMENT = re.compile(r"(?<!\S)([a-z_]+)(?:=(?:('[^' ]*')|([\w.-]*\w|))|(?![\w/:]|\.\w))")


def _rewrite_for_command_line(message: str) -> str:
    """Replace the Python arguments in a library message with flags, and make it safe to print.

    For example, ``min_count=5`` becomes ``--min-count 5``.
    """

    def to_flag(match: re.Match[str]) -> str:
        flag, value = f"--{match[1].replace('_', '-')}", match[2] or match[3]
        # A name with neither "_" nor "=", such as "text", is probably an ordinary word.
        if flag not in all_flags() or not re.search("[_=]", match[0]):
            return match[0]
        return f"{flag} {value}" if value else flag

    message = _PYTHON_ARGUMENT.sub(
        lambda match: _IRREGULAR_FLAGS.get(match[0]) or to_flag(match), message
    )
    return plain(redact(message))


class _MessageHandler(logging.Handler):
    """A log handler that prints each distinct warning or progress message once, to stderr."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        is_warning, message = record.levelno >= logging.WARNING, record.getMessage()
        if (
            is_warning or record.name.startswith(_PROGRESS_LOGGERS)
        ) and message not in self._printed:
            self._printed.add(message)
            prefix = "gensim-jose: warning: " if is_warning else ""
            print(prefix + _rewrite_for_command_line(message), file=sys.stderr)


def _reduce_garbage_collection() -> None:
    """Collect reference cycles seldom, and not at exit.

    Importing SciPy creates so many objects that scanning them takes a tenth of a short command.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(argv: list[str] | None = None) -> int:
    """Run a command, and return its exit status. By default, it is this process's command line."""
    if argv is None:
        _reduce_garbage_collection()
    streams.configure_encoding()
    options = parse(argv)
    logger, handler = logging.getLogger("gensim_jose"), _MessageHandler()
    level = logger.level
    logger.setLevel(logging.WARNING if options.quiet else logging.INFO)
    logger.addHandler(handler)
    try:
        importlib.import_module(f"gensim_jose.cli.{options.command}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("gensim-jose: interrupted", file=sys.stderr)
        return 130  # 128 + SIGINT
    except _USER_ERRORS as error:
        if options.debug:
            raise
        if streams.is_closed_pipe(error):
            streams.discard_stdout()
            return 141  # 128 + SIGPIPE
        print(f"gensim-jose: error: {_rewrite_for_command_line(described(error))}", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return 0
