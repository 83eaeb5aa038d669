"""Where a distributed run stands after its last whole epoch.

In a folder, each worker's state alternates between two files, and ``checkpoint.json`` is
replaced last. So it always names a whole set, even on a store where nothing can be renamed.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from gensim_jose.core.batch import Floats
from gensim_jose.storage import arrays, files
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    extended,
    local_path,
)

logger = logging.getLogger(__name__)

# A run stays in its format when it is resumed. One of format 1 pools by frequency.
FORMAT_VERSION = 3
SPLITS_SINCE = 3  # earlier runs have a checksum that needs each shard counted whole
_INDEX = "/checkpoint.json"


class State(NamedTuple):
    """What only one worker has: the word rows that it merges, and its documents."""

    rows: Floats
    documents: Floats


def write_state(location: str, state: State, transport_params: TransportParams) -> None:
    with files.writing(location, transport_params) as stream:
        for array in state:
            arrays.write(stream, array)


def read_state(location: str, transport_params: TransportParams) -> State:
    with files.reading(location, transport_params) as stream:
        return State(arrays.read(stream), arrays.read(stream))


def as_folder(location: Location) -> str:
    """Create a local folder, and name it so that workers elsewhere find the same one."""
    if path := local_path(location):
        path.mkdir(parents=True, exist_ok=True)
        return str(path.resolve())
    return os.fspath(location)


def read_index(folder: str | None, params: TransportParams) -> dict[str, Any] | None:
    content = files.read_if_present(extended(folder, _INDEX), params) if folder else None
    if folder is None or content is None:
        return None
    try:
        stored = json.loads(content)
    except ValueError:
        stored = None
    name = display_name(folder)
    if not isinstance(stored, dict) or not {"version", "job"} <= stored.keys():
        raise ValueError(f"{name} holds another program's checkpoint; choose an empty folder")
    if stored["version"] > FORMAT_VERSION:
        raise ValueError(f"the checkpoint in {name} is from a later release; upgrade gensim-jose")
    return stored


class Checkpoint:
    """Holds references into Ray's object store or, given a folder, the names of files."""

    epoch_losses: list[float]
    states: list[Any]

    def __init__(
        self,
        folder: str | None,
        job: str,
        workers: int,
        params: TransportParams,
        details: Mapping[str, object] | None = None,
    ) -> None:
        """`details` identify the run further. The first checkpoints of format 1 have none."""
        self._folder, self._job, self._workers, self._params = folder, job, workers, params
        self.has_folder = bool(folder)
        self._details = dict(details or {})
        self.forget()
        self._version = FORMAT_VERSION
        stored = read_index(folder, params)
        if folder is None or stored is None:
            return
        name = display_name(folder)
        if stored["job"] != job and stored["epoch_losses"]:
            raise ValueError(
                f"checkpoint_dir={name} belongs to a run with another corpus, other settings, "
                f"another num_workers (it had {stored['workers']}) or another version of gensim. "
                "Repeat it, or choose another."
            )
        self.epoch_losses = stored["epoch_losses"]
        if self.epoch_losses:
            self._version = stored["version"]
            self._compare_details(stored.get("details", {}), name)
            self.states = self.locations(len(self.epoch_losses))

    def _compare_details(self, stored: Mapping[str, object], name: str) -> None:
        for detail, value in self._details.items():
            if stored.get(detail, value) != value:
                raise ValueError(
                    f"checkpoint_dir={name} belongs to a run with another {detail} "
                    f"(it had {stored[detail]}). Repeat it, or choose another."
                )
        if unknown := self._details.keys() - stored.keys():
            logger.warning(
                "the checkpoint in %s does not record its %s, which are taken to be the same",
                name,
                ", ".join(sorted(unknown)),
            )

    def forget(self) -> None:
        self.epoch_losses = []
        self.states = [None] * self._workers

    def locations(self, epochs_done: int) -> list[str | None]:
        names = (
            f"worker-{number:05}-{'ab'[epochs_done % 2]}.state" for number in range(self._workers)
        )
        return [self._folder and extended(self._folder, f"/{name}") for name in names]

    def commit(self, epoch_losses: list[float], states: list[Any]) -> None:
        if self._folder:
            index = {
                "version": self._version,
                "job": self._job,
                "details": self._details,
                "workers": self._workers,
                "epoch_losses": epoch_losses,
            }
            with files.writing(extended(self._folder, _INDEX), self._params) as stream:
                stream.write(json.dumps(index).encode())
            states = self.locations(len(epoch_losses)) if epoch_losses else states
        self.epoch_losses, self.states = epoch_losses, states
