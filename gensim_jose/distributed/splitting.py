"""The division of the shards into byte ranges, so that all actors can count them in parallel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gensim_jose.core.compat import strict_zip
from gensim_jose.storage import text
from gensim_jose.storage.files import WHOLE, Span

# For a smaller part, merging the word counts would take longer than counting.
MIN_PART_BYTES = 1 << 22


class Part(NamedTuple):
    """A range of one shard that starts and ends at line boundaries."""

    shard: int  # the shard's index in the job's list of shards
    location: str
    span: Span = WHOLE
    reader: int | None = None  # the number of the actor that reads it; None for any free actor


def whole_shards(locations: Sequence[str]) -> list[Part]:
    """Return one part for each shard, not assigned to any actor."""
    return [Part(number, location) for number, location in enumerate(locations)]


def split(locations: Sequence[str], actors: int, encoding: str | None) -> list[Part]:
    """Divide the shards into parts, so that the actors read about equal numbers of bytes.

    If any shard can only be read from its start, such as a compressed file, no shard is divided.
    """
    sizes = [text.seekable_size(location, encoding) for location in locations]
    if None in sizes:
        return whole_shards(locations)
    parts, earlier_bytes = [], 0
    bytes_per_actor = max(-(-sum(filter(None, sizes)) // actors), MIN_PART_BYTES)
    for number, (location, size) in enumerate(strict_zip(locations, sizes)):
        assert size is not None
        offsets = range(bytes_per_actor - earlier_bytes % bytes_per_actor, size, bytes_per_actor)
        cuts = sorted({text.next_line_start(location, offset) for offset in offsets} - {size})
        for start, stop in zip([0, *cuts], [*cuts, None]):
            reader = min((earlier_bytes + start) // bytes_per_actor, actors - 1)
            parts.append(Part(number, location, Span(start, stop), reader))
        earlier_bytes += size
    return parts
