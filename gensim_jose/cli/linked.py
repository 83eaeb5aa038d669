"""A model and the indexes and topics made from it, kept together.

The model is always written first. So a command that is killed leaves the other files behind it,
never ahead, and running it again lets them catch up.
"""

from __future__ import annotations

import contextlib
import copy
import logging
import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from gensim_jose.cli import models, output
from gensim_jose.jose import JoSE
from gensim_jose.storage import kinds
from gensim_jose.storage.locations import is_same, local_path

logger = logging.getLogger(__name__)


def _real_path(location: str) -> Path | None:
    path = local_path(location)
    return path.resolve() if path and (path.is_file() or not path.exists()) else None


@contextlib.contextmanager
def lock(model_location: str, options: Namespace) -> Iterator[None]:
    """Wait for any other command that changes this model. Only a local one can be locked."""
    path = _real_path(model_location)
    if not path or not os.access(path.parent, os.W_OK):
        yield
        return
    guard = filelock.FileLock(path.with_name(f".{path.name}.lock"))
    try:
        guard.acquire(timeout=1)
    except filelock.Timeout:
        output.progress(options, f"waiting for another command that is changing {path.name}")
        guard.acquire()
    try:
        yield
    finally:
        guard.release()


def _links(model: JoSE, path: Path | None) -> dict[str, Any]:
    """A model that was renamed keeps its files. One that was copied leaves them to the original."""
    stored = model.dv.linked_files
    if not stored or not path:
        return {}
    is_copy = stored["model"] != path.name and path.with_name(stored["model"]).exists()
    return {} if is_copy else dict(stored["files"])


def files_of(model: JoSE, location: str, kind: str, only_whole: bool = False) -> list[str]:
    """Return the files of one kind that are still there. A whole index is of every document."""
    path = _real_path(location)
    found = [
        os.path.normpath(path.parent / name)
        for name, is_whole in _links(model, path).items()
        if path and (is_whole or not only_whole)
    ]
    return [file for file in found if kinds.kind_of(file) == kind]


def indexes_of(model: JoSE, options: Namespace, only_whole: bool = False) -> list[str]:
    """The one that --index names comes first."""
    linked = files_of(model, options.model, kinds.INDEX, only_whole)
    named = [options.index] if options.index else []
    return named + [file for file in linked if not any(is_same(file, each) for each in named)]


def link(model: JoSE, location: str, file: str, is_whole: bool = True) -> bool:
    """Let the model remember a file. Returns whether it must be saved for that."""
    path, target = _real_path(location), _real_path(file)
    if not path or not target:
        return False
    is_same_drive = target.drive == path.drive
    name = Path(os.path.relpath(target, path.parent) if is_same_drive else target).as_posix()
    earlier = model.dv.linked_files
    model.dv.linked_files = {"model": path.name, "files": _links(model, path) | {name: is_whole}}
    return model.dv.linked_files != earlier


def link_and_save(model: JoSE, options: Namespace, file: str, is_whole: bool = True) -> None:
    location = options.model
    if link(model, location, file, is_whole):
        model = copy.copy(model)
        if getattr(options, "is_tokenizer_assumed", False):
            model.embedding.tokenizer = None
        try:
            if not os.access(local_path(location) or "", os.W_OK):
                raise PermissionError("the model is read-only")
            model.save(location)
        except PermissionError as error:
            logger.warning("add and remove will not know of %s: %s", file, output.described(error))


def inherit(model: JoSE, location: str) -> None:
    """A model that replaces another takes over its files, which may hold documents to remove."""
    path = _real_path(location)
    if path and kinds.kind_of(path) == kinds.MODEL:
        with contextlib.suppress(ValueError, OSError):
            files = _links(JoSE.load(path, mmap="r"), path)
            model.dv.linked_files = {"model": path.name, "files": files} if files else None


@contextlib.contextmanager
def changing(options: Namespace, *sources: str) -> Iterator[tuple[JoSE, str]]:
    """Yield the model under its lock, and where to save it."""
    target = options.output or options.model
    is_in_place = is_same(target, options.model)
    if options.index and not is_in_place:
        raise ValueError("--index changes the index of MODEL itself, so it cannot go with -o")
    models.check_output(target, options.index, *sources, kind=kinds.MODEL)
    models.check_output(options.index, options.model, *sources, kind=kinds.INDEX)
    with lock(target, options):
        model = models.load(options, to_change=True)
        if not is_in_place:
            model.dv.linked_files = None
        yield model, target
