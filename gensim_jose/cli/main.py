"""The entry point: runs a command, and turns a mistake into one line."""

from __future__ import annotations

import importlib
import logging
import re
import sys

from gensim_jose.cli import streams
from gensim_jose.cli.output import described
from gensim_jose.cli.parser import all_flags, parse
from gensim_jose.core.display import plain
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
}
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


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"gensim-jose: warning: {_in_command_terms(record.getMessage())}", file=sys.stderr)


def main(argv: list[str] | None = None) -> int:
    streams.set_up()
    options = parse(argv)
    logger, handler = logging.getLogger("gensim_jose"), _Warnings(logging.WARNING)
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
    return 0
