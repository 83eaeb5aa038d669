"""Showing users' text as text: in a terminal, and in a table."""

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


def progress(options: Namespace, message: str) -> None:
    if not options.quiet:
        print(plain(message), file=sys.stderr)


def show(options: Namespace, result: Any, lines: Iterable[str]) -> None:
    print(to_json(result) if options.json else "\n".join(map(plain, lines)))


def line_of(document: dict[str, Any], width: int) -> str:
    kept = [f"[{value}]" for value in document.get("columns", {}).values() if value is not None]
    return "  ".join([str(document["id"]), *kept, document["preview"][:width]]).rstrip()
