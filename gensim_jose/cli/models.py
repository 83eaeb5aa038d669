"""What the commands need of a model and of their output files."""

from __future__ import annotations

import csv
import difflib
import io
import logging
import os
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

import numpy as np

from gensim_jose import migration, previews
from gensim_jose.corpus.tokenizers import FOR_UNKNOWN_SPLITTING, tokenizer_named
from gensim_jose.jose import JoSE
from gensim_jose.storage import files, kinds, windows
from gensim_jose.storage.locations import display_name, local_path, refuse_overwriting

logger = logging.getLogger(__name__)

_NEEDS_TOKENIZER = (
    "the model was trained on lists of tokens, and cannot know how they were split. Pass "
    "--tokenizer text or words for raw text, or spaces for text that is split already."
)
_MOST_LOST_WORDS = 0.05
TEXTS_TO_JUDGE = 200


def load(options: Namespace, to_change: bool = False) -> JoSE:
    """Windows does not replace a file that is mapped, so one that may change is read."""
    model = JoSE.load(options.model, mmap=None if to_change else "r")
    previews.load(options.model, model.dv)
    known, given = model.embedding.tokenizer, getattr(options, "tokenizer", None)
    if to_change and given and known and given != known:
        raise ValueError(f"the model splits text with {known!r}; leave out --tokenizer {given}")
    if given:
        model.tokenizer = given
    elif not known and options.command == "add":
        raise ValueError(_NEEDS_TOKENIZER)
    return model


def refuse_raw_text(model: JoSE, texts: Iterable[str]) -> None:
    """For a model of tokens, text is split at spaces, unless that plainly loses its words."""
    if model.embedding.tokenizer is None:
        sample = " ".join(text[:10_000] for text in texts)
        known, split = model.wv.key_to_index, tokenizer_named(FOR_UNKNOWN_SPLITTING)
        pieces = sample.split()
        lost = sum(word in known for piece in pieces if piece not in known for word in split(piece))
        if lost > _MOST_LOST_WORDS * sum(piece in known for piece in pieces):
            raise ValueError(_NEEDS_TOKENIZER)


def refuse_replacing_topics(target: str) -> None:
    """Stored topics hold names that someone has chosen, which a new fit would lose."""
    path = local_path(target)
    if path and path.is_file() and path.stat().st_size:
        raise ValueError(
            f"{target} exists. To keep its topics' numbers and names, pass --load {target} "
            "--refit; to start afresh, delete it."
        )


def preview(model: JoSE, tag: Any) -> str:
    return model.dv.preview(model.dv.row_of(tag))


def listed(tag: Any, text: str, kept: Mapping[str, Any] | None, **scores: float) -> dict[str, Any]:
    """Return a document as the commands list it."""
    return {"id": tag, **scores, "preview": text} | ({"columns": kept} if kept else {})


def described(model: JoSE, tag: Any, **scores: float) -> dict[str, Any]:
    return listed(tag, preview(model, tag), model.dv.kept_values(model.dv.row_of(tag)), **scores)


def line_of(document: dict[str, Any], width: int) -> str:
    kept = [f"[{value}]" for value in document.get("columns", {}).values() if value is not None]
    return "  ".join([str(document["id"]), *kept, document["preview"][:width]]).rstrip()


def suggestion(wanted: str, known: Iterable[Any]) -> str:
    near = difflib.get_close_matches(wanted, (key for key in known if isinstance(key, str)), 3, 0.7)
    return f"; did you mean {' or '.join(map(repr, near))}?" if near else ""


def warn_of_unknown_words(model: JoSE, words: list[str]) -> None:
    unknown = list(dict.fromkeys(word for word in words if word not in model.wv))
    if unknown and len(unknown) < len(set(words)):
        more = f" and {len(unknown) - 10} more" if len(unknown) > 10 else ""
        shown = ", ".join(repr(word[:40]) for word in unknown[:10])
        logger.warning("left out words that the model does not know: %s%s", shown, more)


def find_tag(model: JoSE, name: str | int) -> Any:
    """Return the tag that an id from the command line or a table stands for, or None."""
    tags = name, str(name), *([int(name)] if str(name).removeprefix("-").isdecimal() else [])
    return next((tag for tag in tags if model.dv.row_of(tag) >= 0), None)


def no_such_id(model: JoSE, name: str | int) -> ValueError:
    hint = suggestion(str(name), model.dv.key_to_index)
    examples = ", ".join(map(repr, model.dv.tags_at(np.flatnonzero(model.dv.is_document)[:3])))
    return ValueError(f"no document has the id {name!r}{hint or f'; the first ids are {examples}'}")


def tag_named(model: JoSE, name: str | int) -> Any:
    if (tag := find_tag(model, name)) is None:
        raise no_such_id(model, name)
    return tag


def check_output(target: str | None, *sources: str | None, kind: str | None = None) -> None:
    """Refuse, before the work, a file that is an input, is of another kind or cannot be written."""
    if target is None:
        return
    if target == "-" or target.endswith(("/", os.sep)):
        raise ValueError(f"cannot write to {display_name(target)}; name a file")
    if path := local_path(target):
        windows.check_name(path)
    for source in filter(None, sources):
        refuse_overwriting(source, target)
        within = local_path(source)
        for side_file in migration.side_files_of(within) if within else ():
            refuse_overwriting(side_file, target)
        if path and within and within.resolve() in path.resolve().parents:
            raise ValueError(f"{target} is inside the input folder; write it somewhere else")
    files.check_writable(target)
    kinds.refuse_other_kind(target, kind)


def write_table(stream: IO[bytes], rows: Iterable[Sequence[object]], delimiter: str = ",") -> None:
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter)  # its own line end makes it quote a lone CR too
    for row in rows:
        writer.writerow(row)
        stream.write(line.getvalue()[:-2].encode(errors="replace") + b"\n")
        line.seek(0)
        line.truncate()
