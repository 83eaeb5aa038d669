"""What the commands need of a model and of their output files."""

from __future__ import annotations

import contextlib
import csv
import difflib
import io
import logging
import os
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

from gensim_jose.jose import JoSE
from gensim_jose.model import columns
from gensim_jose.model.keyed_vectors import Vectors
from gensim_jose.storage import files, windows
from gensim_jose.storage.locations import display_name, is_same, local_path, refuse_overwriting

if TYPE_CHECKING:
    from gensim_jose.search import SearchIndex

logger = logging.getLogger(__name__)


def load(options: Namespace) -> JoSE:
    model = JoSE.load(options.model, mmap="r")
    model.tokenizer = getattr(options, "tokenizer", None) or model.tokenizer
    model._knows_tokenizer = True  # the commands take only raw text
    return model


@contextlib.contextmanager
def changing(options: Namespace, *sources: str) -> Iterator[tuple[JoSE, SearchIndex | None]]:
    """Yield the model and any index, and save both if the block succeeds."""
    target = options.output or options.model
    if options.index and not is_same(target, options.model):
        raise ValueError("--index changes the index of MODEL itself, so it cannot go with -o")
    check_output(target, options.index, *sources)
    check_output(options.index, options.model, *sources)
    model, index = JoSE.load(options.model), None
    knew_tokenizer, model._knows_tokenizer = model._knows_tokenizer, True
    if options.index:
        from gensim_jose.search import SearchIndex

        index = SearchIndex.load(options.index, model)
    yield model, index
    model._knows_tokenizer = knew_tokenizer
    model.save(target)
    if index is not None:
        index.save(options.index)


def refuse_replacing_topics(target: str) -> None:
    """Stored topics hold names that someone has chosen, which a new fit would lose."""
    path = local_path(target)
    if path and path.is_file() and path.stat().st_size:
        raise ValueError(
            f"{target} exists. To keep its topics' numbers and names, pass --load {target} "
            "--refit; to start afresh, delete it."
        )


def preview(model: JoSE, tag: Any) -> str:
    return model._previews.get(tag, "")


def described(
    dv: Vectors, previews: Mapping[Any, str], tag: Any, **scores: float
) -> dict[str, Any]:
    """Return a document as the commands list it."""
    kept = columns.of_row(dv, dv.row_of(tag))
    return {"id": tag, **scores, "preview": previews.get(tag, "")} | (
        {"columns": kept} if kept else {}
    )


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


def tag_named(model: JoSE, name: str | int) -> Any:
    """Return the tag that an id from the command line or a table stands for."""
    for tag in (name, str(name), *([int(name)] if str(name).removeprefix("-").isdecimal() else [])):
        if model.dv.row_of(tag) >= 0:
            return tag
    hint = suggestion(str(name), model.dv.key_to_index)
    examples = ", ".join(map(repr, model.dv.index_to_key[:3]))
    raise ValueError(f"no document has the id {name!r}{hint or f'; the first ids are {examples}'}")


def check_output(target: str | None, *sources: str | None) -> None:
    """Refuse, before the work, a file that could not be written or that is an input."""
    if target is None:
        return
    if target == "-" or target.endswith(("/", os.sep)):
        raise ValueError(f"cannot write to {display_name(target)}; name a file")
    if path := local_path(target):
        windows.check_name(path)
    for source in filter(None, sources):
        refuse_overwriting(source, target)
        within = local_path(source)
        if path and within and within.resolve() in path.resolve().parents:
            raise ValueError(f"{target} is inside the input folder; write it somewhere else")
    files.check_writable(target)


def write_table(stream: IO[bytes], rows: Iterable[Sequence[object]], delimiter: str = ",") -> None:
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter)  # its own line end makes it quote a lone CR too
    for row in rows:
        writer.writerow(row)
        stream.write(line.getvalue()[:-2].encode(errors="replace") + b"\n")
        line.seek(0)
        line.truncate()
