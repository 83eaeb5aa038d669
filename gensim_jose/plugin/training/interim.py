"""Finished documents in the middle of a run, for a callback that saves or searches.

Most of a document's quality comes from pooling after the last epoch. That is done early only if a
callback looks, and is then undone, so that looking does not change how the run ends.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

from gensim_jose.plugin.model.base import BaseModel

_POOLING_ATTRIBUTES = ("concentration", "pool_weight")


@contextlib.contextmanager
def finished_on_demand(
    model: BaseModel, span: slice, finish: Callable[[], object]
) -> Iterator[None]:
    dv, wv = model.dv, model.wv
    with contextlib.ExitStack() as undo:

        def finish_for_now() -> None:
            start, unfinished = span.start or 0, dv.vectors[span].copy()
            pooling = {
                name: wv.expandos[name] for name in _POOLING_ATTRIBUTES if name in wv.expandos
            }
            rows, sums = slice(start, start + len(unfinished)), None

            def restore() -> None:
                is_untouched = True if sums is None else (dv.vectors[rows].sum(axis=1) == sums)
                dv.vectors[rows][is_untouched] = unfinished[is_untouched]
                dv.unfinished_vectors = dv.norms = None
                for name in _POOLING_ATTRIBUTES:
                    wv.expandos.pop(name, None)
                wv.expandos.update(pooling)

            undo.callback(restore)
            finish()
            sums = dv.vectors[rows].sum(axis=1)  # to tell which rows the callback then sets
            dv.unfinished_vectors = start, unfinished

        dv.pending_finish = threading.get_ident(), finish_for_now
        try:
            yield
        finally:
            dv.pending_finish = None


def resume(model: BaseModel, span: slice, is_wanted: bool) -> None:
    """A checkpoint shows finished documents, and holds those that its run goes on from too."""
    dv = model.dv
    if is_wanted and dv.unfinished_vectors:
        start, vectors = dv.unfinished_vectors
        first, stop, _ = span.indices(len(dv))
        first, stop = max(first, start), min(stop, start + len(vectors))
        dv.vectors[first:stop] = vectors[first - start : max(stop - start, 0)]
    dv.unfinished_vectors = None
