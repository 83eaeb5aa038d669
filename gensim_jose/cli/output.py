"""Printing results and progress. Control characters from users' data never reach the terminal."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from gensim_jose.core.display import plain
from gensim_jose.corpus.tables.values import for_json


def to_json(value: Any) -> str:
    return json.dumps(for_json(value))


def print_progress(options: Namespace, message: str) -> None:
    if not options.quiet:
        print(plain(message), file=sys.stderr)


def print_result(options: Namespace, result: Any, lines: Iterable[str]) -> None:
    """Print `result` as JSON if --json was given, and otherwise print `lines`."""
    print(to_json(result) if options.json else "\n".join(map(plain, lines)))


def format_document(document: dict[str, Any], preview_length: int) -> str:
    """Return one line with a document's id, its kept values in brackets, and its preview."""
    kept = [f"[{value}]" for value in document.get("columns", {}).values() if value is not None]
    return "  ".join([str(document["id"]), *kept, document["preview"][:preview_length]]).rstrip()
