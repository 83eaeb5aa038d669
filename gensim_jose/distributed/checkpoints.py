"""Checkpoints of a distributed job, taken after each completed epoch.

In a checkpoint folder, each worker writes its state to two files alternately, and the driver
replaces ``checkpoint.json`` last. That index therefore always refers to a complete set of state
files, even on a store that cannot rename files.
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

# A resumed job keeps the format version with which it started. Version 1 pools by frequency.
FORMAT_VERSION = 3
# The first version in which a shard may be split among actors. The corpus checksum of earlier
# versions requires each shard to be counted as one part.
FIRST_VERSION_WITH_SPLITS = 3
_INDEX = "/checkpoint.json"


class State(NamedTuple):
    """One worker's share of a checkpoint: the word and context rows it owns, and its documents."""

    rows: Floats
    documents: Floats


def write_state(location: str, state: State, transport_params: TransportParams) -> None:
    with files.writing(location, transport_params) as stream:
        for array in state:
            arrays.write(stream, array)


def read_state(location: str, transport_params: TransportParams) -> State:
    with files.reading(location, transport_params) as stream:
        return State(arrays.read(stream), arrays.read(stream))


def prepare_folder(location: Location) -> str:
    """Return a folder's URL, or else its absolute path after creating it.

    The path must be absolute because actors have their own working directories.
    """
    if path := local_path(location):
        path.mkdir(parents=True, exist_ok=True)
        return str(path.resolve())
    return os.fspath(location)


def read_index(folder: str | None, params: TransportParams) -> dict[str, Any] | None:
    """Return the contents of the folder's ``checkpoint.json``, or None if there is no such file."""
    content = files.read_if_present(extended(folder, _INDEX), params) if folder else None
    if folder is None or content is None:
        return None
    try:
        stored = json.loads(content)
    except ValueError:
        stored = None
    name = display_name(folder)
    if not isinstance(stored, dict) or not {"version", "job"} <= stored.keys():
        raise ValueError(
            f"the checkpoint.json in {name} is damaged, or was not written by gensim-jose; "
            "choose an empty folder"
        )
    if stored["version"] > FORMAT_VERSION:
        raise ValueError(f"the checkpoint in {name} is from a later release; upgrade gensim-jose")
    return stored


class Checkpoint:
    """The latest checkpoint of a job, in a folder or else in Ray's object store."""

    epoch_losses: list[float]  # one for each completed epoch
    # For each worker: a file's location, a Ray object reference, or None to start from scratch.
    states: list[Any]

    def __init__(
        self,
        folder: str | None,
        job: str,
        workers: int,
        params: TransportParams,
        details: Mapping[str, object] | None = None,
    ) -> None:
        """Load the index in `folder`, if any, and check that it belongs to the same job.

        `job` is the job's fingerprint, and `details` are further values that must match. Some
        checkpoints of version 1 have no details.
        """
        self._folder, self._job, self._workers, self._params = folder, job, workers, params
        self.has_folder = bool(folder)
        self._details = dict(details or {})
        self.reset()
        self._version = FORMAT_VERSION
        stored = read_index(folder, params)
        if folder is None or stored is None:
            return
        name = display_name(folder)
        if stored["job"] != job and stored["epoch_losses"]:
            raise ValueError(
                f"checkpoint_dir={name} belongs to a run with another corpus, other settings, "
                f"another num_workers (it had {stored['workers']}) or another version of gensim. "
                "Repeat that run's call to resume it, or choose another checkpoint_dir."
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
                    f"(it had {stored[detail]}). Repeat that run's call to resume it, or choose "
                    "another checkpoint_dir."
                )
        if unknown := self._details.keys() - stored.keys():
            logger.warning(
                "the checkpoint in %s does not record its %s, so they are assumed to match",
                name,
                ", ".join(sorted(unknown)),
            )

    def reset(self) -> None:
        """Reset to the start of training. No files are deleted."""
        self.epoch_losses = []
        self.states = [None] * self._workers

    def locations(self, epochs_done: int) -> list[str | None]:
        """Return each worker's state file for an epoch, or None for each if there is no folder."""
        names = (
            f"worker-{number:05}-{'ab'[epochs_done % 2]}.state" for number in range(self._workers)
        )
        return [self._folder and extended(self._folder, f"/{name}") for name in names]

    def commit(self, epoch_losses: list[float], states: list[Any]) -> None:
        """Make a new checkpoint the current one. All workers must have saved their states."""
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
