"""Which actor counts which bytes of the shards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gensim_jose.core.compat import strict_zip
from gensim_jose.storage import text
from gensim_jose.storage.files import WHOLE, Span

# A smaller part takes less time to count than its words take to merge.
LEAST_BYTES = 1 << 22


class Part(NamedTuple):
    """Whole lines of one shard."""

    shard: int  # its number among the job's
    location: str
    span: Span = WHOLE
    reader: int | None = None  # the actor; None for the first that is free


def whole(locations: Sequence[str]) -> list[Part]:
    return [Part(number, location) for number, location in enumerate(locations)]


def split(locations: Sequence[str], actors: int, encoding: str | None) -> list[Part]:
    """Give each actor an equal run of the bytes, if every shard can be read from its middle."""
    sizes = [text.seekable_size(location, encoding) for location in locations]
    if None in sizes:
        return whole(locations)
    parts, before = [], 0
    share = max(-(-sum(filter(None, sizes)) // actors), LEAST_BYTES)
    for number, (location, size) in enumerate(strict_zip(locations, sizes)):
        assert size is not None
        offsets = range(share - before % share, size, share)
        cuts = sorted({text.next_line_start(location, offset) for offset in offsets} - {size})
        for start, stop in zip([0, *cuts], [*cuts, None]):
            reader = min((before + start) // share, actors - 1)
            parts.append(Part(number, location, Span(start, stop), reader))
        before += size
    return parts
