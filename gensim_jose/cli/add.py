"""``gensim-jose add``"""

from __future__ import annotations

import logging
from argparse import Namespace
from typing import TYPE_CHECKING

import numpy as np

from gensim_jose import adding, previews
from gensim_jose.cli import inputs, learning, linked, news, output
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.jose import JoSE
from gensim_jose.matching import Matched
from gensim_jose.model import identity, tagging

if TYPE_CHECKING:
    from gensim_jose.search.entries import Entries

logger = logging.getLogger(__name__)


def _indexes(model: JoSE, options: Namespace) -> dict[str, Entries]:
    """Read them before any change, so that a fault in the one that is named changes nothing."""
    indexes = {}
    for file in linked.indexes_of(model, options, only_whole=True):
        from gensim_jose.search import stored

        try:
            entries = stored.read(file, model)
            entries.follow(model)
        except ValueError as error:
            if file == options.index:
                raise
            logger.warning("%s was left as it is: %s", file, error)
        else:
            previews.load(file, entries.own)
            indexes[file] = entries
    return indexes


def _refuse_other_ids(model: JoSE, corpus: LoadedCorpus) -> None:
    """Under another column's ids, the same rows would pass for new ones."""
    tags, earlier = corpus.tags, (model.dv.table_options or {}).get("id_column")
    if tags.has_ids and (tags.table_options or {})["id_column"] != earlier:
        rows = identity.repeated_rows(tagging.text_hashes(model.dv), tags.hashes, tags.word_counts)
        if count := np.count_nonzero((rows >= 0) & (tagging.rows_by_tag(model.dv, tags) < 0)):
            raise ValueError(
                f"the model has {count:,} of these rows under other ids, and nothing was added. "
                "Leave out --id-column, to read the table as the first one was read."
            )


def run(options: Namespace) -> None:
    with linked.changing(options, *options.inputs) as (model, target):
        indexes = _indexes(model, options)
        corpus = adding.read(model, inputs.documents_like(model, options))
        _refuse_other_ids(model, corpus)
        old_words = len(model.wv)
        store, rows, is_new = learning.add_and_learn(model, corpus, options.quiet)
        added = np.flatnonzero(is_new[corpus.batch.tags])
        found_out = news.report(model, corpus, added, rows[corpus.batch.tags[added]], old_words)
        found = Matched(corpus, store, corpus.batch.tags, rows)
        behind = []
        for file, entries in indexes.items():
            try:
                behind += [file] * bool(entries.catch_up(model, found))
            except ValueError as error:
                raise ValueError(f"{file}: {error} Or make that index anew.") from None
        is_linked = bool(options.index) and linked.link(model, target, options.index)
        if is_new.any() or is_linked or options.output:
            model.save(target)
        else:
            previews.save(target, model.dv)
        for file in behind:
            from gensim_jose.search import stored

            stored.write(indexes[file], file)
    if blank := int(model.dv.is_wordless[rows[is_new]].sum()):
        logger.warning("%i of the new documents have no word that the model knows", blank)
    result = {
        "added": int(is_new.sum()),
        "skipped": int((~is_new & (rows >= 0)).sum()),
        "documents": int(model.dv.is_document.sum()),
    }
    skipped = ", and skipped {skipped:,} that the model has" * bool(result["skipped"])
    summary = "added {added:,} documents" + skipped + "; now {documents:,}"
    output.show(options, result | found_out, [summary.format(**result), *news.lines(found_out)])
