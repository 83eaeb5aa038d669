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

from gensim_jose import migration, previews
from gensim_jose.cli import models, output
from gensim_jose.jose import JoSE
from gensim_jose.storage import atomic, kinds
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
        atomic.remove_empty_leftovers(path.parent)
        yield
    finally:
        guard.release()


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def _links(model: JoSE, path: Path | None) -> dict[str, Any]:
    """A model that was moved keeps its files. One that was copied leaves them to the original."""

    def is_ours(name: str, way_back: str) -> bool:
        owner = path and (path.parent / name).parent / way_back
        return bool(path and owner and (not owner.exists() or owner.samefile(path)))

    files = (model.dv.linked_files or {}).get("files", {})
    return {name: link for name, link in files.items() if is_ours(name, link["model"])}


def files_of(model: JoSE, location: str, kind: str, only_whole: bool = False) -> list[str]:
    """Return the files of one kind that are still there. A whole index is of every document."""
    path = _real_path(location)
    found = [
        os.path.normpath(path.parent / name)
        for name, link in _links(model, path).items()
        if path and (link["is_whole"] or not only_whole)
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
    earlier, entry = (
        model.dv.linked_files,
        {"model": _relative(path, target.parent), "is_whole": is_whole},
    )
    files = _links(model, path) | {_relative(target, path.parent): entry}
    model.dv.linked_files = {"name": path.name, "files": files}
    return model.dv.linked_files != earlier


def link_and_save(model: JoSE, options: Namespace, file: str, is_whole: bool = True) -> None:
    location = options.model
    _gather(model, location)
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
    if path:
        model.dv.linked_files = {"name": path.name, "files": {}}
    if path and kinds.kind_of(path) == kinds.MODEL:
        with contextlib.suppress(ValueError, OSError):
            model.dv.linked_files = {"name": path.name, "files": _links(JoSE.load(path, "r"), path)}


def _gather(model: JoSE, location: str) -> None:
    """Find what the model cannot name: previews under an earlier name, and files of format 1."""
    path, stored = _real_path(location), model.dv.linked_files
    if path and stored and stored["name"] != path.name:
        earlier = path.with_name(stored["name"])
        texts, own = previews.file_of(earlier), previews.file_of(path)
        if (
            not earlier.exists()
            and kinds.kind_of(texts) == kinds.PREVIEWS
            and not Path(own).exists()
        ):
            os.replace(texts, own)
            previews.load(path, model.dv)
        model.dv.linked_files = stored | {"name": path.name}
    if path and stored is None:
        for file in sorted(path.parent.iterdir()):
            if (count := migration.documents_in_old_file(file, model.wv)) is not None:
                link(model, location, str(file), is_whole=count >= model.dv.is_text.sum())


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
        if is_in_place:
            _gather(model, target)
        else:
            model.dv.linked_files = None
        yield model, target
