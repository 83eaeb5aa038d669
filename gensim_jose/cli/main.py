"""The entry point: runs a command, and turns a mistake into one line."""

from __future__ import annotations

import importlib
import logging
import re
import sys

from gensim_jose.cli import streams
from gensim_jose.cli.output import described, plain
from gensim_jose.cli.parser import MODEL_OPTIONS, parse
from gensim_jose.core.secrets import redact

_MISTAKES = (ValueError, TypeError, OSError, RuntimeError, ImportError, MemoryError)
_NAMES = "|".join(
    name
    for name in (*MODEL_OPTIONS, "checkpoint_dir", "num_workers", "date_format", "min_fit")
    if "_" in name
)
_ASSIGNED = "|".join((*MODEL_OPTIONS, "encoding", "checkpoint_dir", "documents_url"))


def _in_command_terms(message: str) -> str:
    """Spell the library's arguments as flags."""

    def flag(match: re.Match[str]) -> str:
        value = match.groupdict().get("value")
        return f"--{match['name'].replace('_', '-')}" + (f" {value}" if value else "")

    message = message.replace("date_format=", "--date-format ").replace(
        "period='month'", "--period month"
    )
    message = re.sub(rf"(?<!\S)(?P<name>{_ASSIGNED})='?(?P<value>[\w.-]*\w|)'?", flag, message)
    return plain(redact(re.sub(rf"(?<!\S)(?P<name>{_NAMES})(?![\w/:]|\.\w)", flag, message)))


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
        if streams.reader_has_left(error):
            streams.drop_output()
            return 141
        print(f"gensim-jose: error: {_in_command_terms(described(error))}", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
    return 0
