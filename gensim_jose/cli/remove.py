"""``gensim-jose remove``"""

from __future__ import annotations

import functools
from argparse import Namespace
from collections.abc import Callable, Hashable

import numpy as np

from gensim_jose import previews
from gensim_jose.cli import linked, models, output
from gensim_jose.jose import JoSE
from gensim_jose.model.documents import hash_tags
from gensim_jose.storage import kinds

Write = Callable[[], None]


def _clean_index(
    file: str, model: JoSE, names: list[str], unknown: set[str]
) -> tuple[Write, dict[str, int]]:
    """Return what writes the index, and the hashes of the `unknown` documents that it had."""
    from gensim_jose.search import stored

    entries = stored.read(file, model)
    if not entries.space:
        raise ValueError(
            f"{file} is an old index of another model, which cannot be changed, and nothing was "
            "removed. Delete it, or make it anew."
        )
    previews.load(file, entries.own)
    # An index may number its own documents from 0 too, so only an id is surely the model's.
    is_named = [
        str(tag) in (names if isinstance(tag, str) else unknown) for tag in entries.own.index_to_key
    ]
    named = zip(map(str, entries.own.index_to_key), entries.own.hashes.tolist(), is_named)
    hashes = {name: text for name, text, is_it in named if is_it and name in unknown}
    is_gone = np.zeros(len(entries), bool)
    is_gone[entries.is_own] = is_named
    if entries.space == model.embedding.space_name():
        entries.keep(~is_gone)
        entries.follow(model)
    else:  # it cannot be searched any more, but it still holds the documents' words
        entries.keep(~is_gone & ~np.isin(entries.hashes, model.dv.removed[:, 1]))
    return functools.partial(stored.write, entries, file), hashes


def _clean_topics(file: str, model: JoSE) -> Write:
    from gensim_jose.topics import TopicModel

    topics = TopicModel.load(file)
    if topics.state_ and topics.state_.is_in_space_of(model):
        topics.assign(model)
    elif topics.state_:
        topics.state_.forget_removed(model.dv)
    return functools.partial(topics.save, file)


def run(options: Namespace) -> None:
    with linked.changing(options) as (model, target):
        found = {name: models.find_tag(model, name) for name in options.ids}
        tags: set[Hashable] = set(found.values()) - {None}
        model.remove_documents(tags)
        # One that was removed before is no mistake: that command may have been interrupted.
        was_removed = np.isin(hash_tags(list(found)), model.dv.removed[:, 0])
        unknown = {name for name, was in zip(found, was_removed) if found[name] is None and not was}
        writes = [
            _clean_topics(file, model) for file in linked.files_of(model, target, kinds.TOPICS)
        ]
        only_indexed: dict[str, int] = {}
        for file in linked.indexes_of(model, options):
            write, hashes = _clean_index(file, model, options.ids, unknown)
            writes.append(write)
            only_indexed |= hashes
        for name in unknown - only_indexed.keys():
            raise models.no_such_id(model, name)
        model.dv.note_removed(list(only_indexed), np.array(list(only_indexed.values()), np.int64))
        if options.index:
            linked.link(model, target, options.index)
        model.save(target)
        for write in writes:
            write()
    result = {
        "removed": len(tags) + len(only_indexed),
        "documents": int(model.dv.is_document.sum()),
    }
    summary = "removed {removed:,} documents; now {documents:,}"
    output.show(options, result, [summary.format(**result)])
