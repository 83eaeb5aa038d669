"""Temporary pooling in the middle of a run, for a callback that saves or searches the model.

Document vectors get most of their quality from the final pooling. If a callback reads them earlier,
they are pooled on demand. The pooling is undone when the callback returns, so that reading the
vectors does not change the result of the run.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

from gensim_jose.plugin.model.base import BaseModel

_POOLING_ATTRIBUTES = ("concentration", "pool_weight")


@contextlib.contextmanager
def pooled_on_demand(model: BaseModel, span: slice, pool: Callable[[], object]) -> Iterator[None]:
    """Within the block, call `pool` when this thread first reads ``dv.vectors``. Then undo it.

    `span` is the range of rows that `pool` may change. A row that the callback assigns after the
    pooling keeps its new value.
    """
    dv, wv = model.dv, model.wv
    with contextlib.ExitStack() as undo:

        def pool_temporarily() -> None:
            start, unpooled = span.start or 0, dv.vectors[span].copy()
            saved_attributes = {
                name: wv.expandos[name] for name in _POOLING_ATTRIBUTES if name in wv.expandos
            }
            rows, checksums = slice(start, start + len(unpooled)), None

            def restore() -> None:
                is_untouched = (
                    True if checksums is None else (dv.vectors[rows].sum(axis=1) == checksums)
                )
                dv.vectors[rows][is_untouched] = unpooled[is_untouched]
                dv.unfinished_vectors = dv.norms = None
                for name in _POOLING_ATTRIBUTES:
                    wv.expandos.pop(name, None)
                wv.expandos.update(saved_attributes)

            undo.callback(restore)
            pool()
            # These checksums reveal which rows the callback assigns afterwards.
            checksums = dv.vectors[rows].sum(axis=1)
            # If the callback saves the model, this lets ``resume`` continue from the unpooled
            # vectors.
            dv.unfinished_vectors = start, unpooled

        dv.pending_pooling = threading.get_ident(), pool_temporarily
        try:
            yield
        finally:
            dv.pending_pooling = None


def resume(model: BaseModel, span: slice, is_resuming: bool) -> None:
    """Restore the unpooled vectors of a model that was saved mid-run, if `is_resuming`.

    Such a model has pooled vectors in ``dv.vectors``, and the vectors from which its training
    continues in ``dv.unfinished_vectors``. The latter are dropped in either case.
    """
    dv = model.dv
    if is_resuming and dv.unfinished_vectors:
        start, vectors = dv.unfinished_vectors
        first, stop, _ = span.indices(len(dv))
        first, stop = max(first, start), min(stop, start + len(vectors))
        dv.vectors[first:stop] = vectors[first - start : max(stop - start, 0)]
    dv.unfinished_vectors = None
