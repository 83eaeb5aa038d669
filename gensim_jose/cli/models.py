"""Helpers that the commands share, to load the model and to check output files."""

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
    """Load the command's model, and apply --tokenizer if it was given.

    The model is memory-mapped unless its file `may_change`, since Windows cannot replace a mapped
    file.
    """
    model = JoSE.load(options.model, mmap=None if may_change else "r")
    if tokenizer := getattr(options, "tokenizer", None):
        model.tokenizer = tokenizer
    return model


def open_collection(options: Namespace) -> Collection:
    return Collection(options.model, mmap="r", progress=False if options.quiet else None)


def keep_texts_choice(options: Namespace) -> bool | None:
    """Return True for --keep-texts, False for --no-texts, and None for neither."""
    if options.keep_texts and options.no_texts:
        raise ValueError("give --keep-texts or --no-texts, not both")
    return False if options.no_texts else options.keep_texts or None


def warn_of_unknown_words(model: JoSE, words: list[str]) -> None:
    """Warn if some of the words are unknown. If all of them are, the caller reports that."""
    unknown = list(dict.fromkeys(word for word in words if word not in model.wv))
    if unknown and len(unknown) < len(set(words)):
        more = f" and {len(unknown) - 10} more" if len(unknown) > 10 else ""
        shown = ", ".join(repr(word[:40]) for word in unknown[:10])
        logger.warning("left out words that the model does not know: %s%s", shown, more)


def check_output(target: str | None, *sources: str | None, kind: str | None = None) -> None:
    """Check an output file before the command does any slow work. None is always accepted.

    `target` must be writable, and must not be one of the input `sources` or inside one of them. If
    it is an existing file of this package, such as a model or an index, it must be of this `kind`.
    """
    if target is None:
        return
    if target == "-" or target.endswith(("/", os.sep)):
        raise ValueError(f"cannot write to {display_name(target)}; name a file")
    if path := local_path(target):
        windows.check_name(path)
    for source in filter(None, sources):
        refuse_overwriting(source, target)
        source_path = local_path(source)
        for side_file in migration.side_files_of(source_path) if source_path else ():
            refuse_overwriting(side_file, target)
        if path and source_path and source_path.resolve() in path.resolve().parents:
            raise ValueError(f"{target} is inside the input folder; write it somewhere else")
    files.check_writable(target)
    kinds.refuse_other_kind(target, kind)


def check_change_outputs(options: Namespace, *sources: str) -> None:
    """Check the model and any index that ``add``, ``remove`` or ``retrain`` will write."""
    index = getattr(options, "index", None)
    check_output(options.output or options.model, index, *sources, kind=kinds.MODEL)
    check_output(index, options.model, *sources, kind=kinds.INDEX)
