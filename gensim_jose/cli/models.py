"""What the commands need of a model and of their output files."""

from __future__ import annotations

import logging
import os
from argparse import Namespace

from gensim_jose.collection import Collection
from gensim_jose.plugin.interface import JoSE, migration
from gensim_jose.storage import files, kinds, windows
from gensim_jose.storage.locations import display_name, local_path, refuse_overwriting

logger = logging.getLogger(__name__)


def load(options: Namespace, may_change: bool = False) -> JoSE:
    """Windows does not replace a file that is mapped, so one that may change is read."""
    model = JoSE.load(options.model, mmap=None if may_change else "r")
    if given := getattr(options, "tokenizer", None):
        model.tokenizer = given
    return model


def collection(options: Namespace) -> Collection:
    return Collection(options.model, mmap="r", progress=False if options.quiet else None)


def keep_texts(options: Namespace) -> bool | None:
    if options.keep_texts and options.no_previews:
        raise ValueError("give --keep-texts or --no-previews, not both")
    return False if options.no_previews else options.keep_texts or None


def refuse_replacing_topics(target: str) -> None:
    """Stored topics hold names that someone has chosen, which a new fit would lose."""
    path = local_path(target)
    if path and path.is_file() and path.stat().st_size:
        raise ValueError(
            f"{target} exists. To keep its topics' numbers and names, pass --load {target} "
            "--refit; to start afresh, delete it."
        )


def warn_of_unknown_words(model: JoSE, words: list[str]) -> None:
    unknown = list(dict.fromkeys(word for word in words if word not in model.wv))
    if unknown and len(unknown) < len(set(words)):
        more = f" and {len(unknown) - 10} more" if len(unknown) > 10 else ""
        shown = ", ".join(repr(word[:40]) for word in unknown[:10])
        logger.warning("left out words that the model does not know: %s%s", shown, more)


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


def check_changing(options: Namespace, *sources: str) -> None:
    index = getattr(options, "index", None)
    check_output(options.output or options.model, index, *sources, kind=kinds.MODEL)
    check_output(index, options.model, *sources, kind=kinds.INDEX)
