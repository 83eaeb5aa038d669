"""``gensim-jose topics``"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import itertools
import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

from gensim_jose.cli import inputs, labels, models, output
from gensim_jose.collection import converting, listing
from gensim_jose.core import arguments
from gensim_jose.corpus.tables import writing
from gensim_jose.plugin.interface import JoSE
from gensim_jose.storage import files, kinds, locking
from gensim_jose.storage.locations import display_name, is_same, local_path
from gensim_jose.topics import Topic, TopicModel
from gensim_jose.topics.predicting import Placed

logger = logging.getLogger(__name__)

_USUAL_NUMBER = 10
_ROWS_TO_LABEL = 30


class _NumberedFromOne(TopicModel):
    _first_number = 1


def _changes(topics: TopicModel, topic: Topic, sizes: dict[int, int]) -> dict[str, Any]:
    """`sizes` are those in the file that was loaded."""
    moved_in = [
        {"id": tag, "from": old if old >= 0 else None}
        for tag, old, new in topics.moved_
        if new == topic.number
    ]
    moved_out = sum(old == topic.number for _, old, _ in topics.moved_)
    return {"size_before": sizes.get(topic.number, 0), "moved_in": moved_in, "moved_out": moved_out}


def _described(
    model: JoSE, topics: TopicModel, topic: Topic, sizes: dict[int, int] | None
) -> dict[str, Any]:
    described: dict[str, Any] = {
        "topic": topic.number,
        "size": topic.size,
        "tightness": topic.tightness,
        "words": [{"word": word, "similarity": similarity} for word, similarity in topic.words],
        "documents": listing.similar(model, topic.documents),
    }
    if topic.name:
        described["name"] = topic.name
    if sizes is not None:
        described["change"] = _changes(topics, topic, sizes)
        described |= {"new": True} if topic.number in topics.new_topics_ else {}
    return described


def _lines(described: list[dict[str, Any]]) -> Iterator[str]:
    for topic in described:
        name = f" ({topic['name']})" if "name" in topic else ""
        facts = "{size:,} documents, tightness {tightness:.2f}".format(**topic)
        if "change" in topic:
            facts += ", new" if "new" in topic else f", was {topic['change']['size_before']:,}"
        yield f"Topic {topic['topic']}{name}: {facts}"
        yield "  " + " ".join(str(item["word"]) for item in topic["words"])
        yield from (f"    {output.line_of(item, 88)}" for item in topic["documents"])


def _lines_of_changes(model: JoSE, topics: TopicModel) -> Iterator[str]:
    def title(number: int) -> str:
        return f"topic {number}" if number >= 0 else "the outliers"

    moves = Counter((new, old) for _, old, new in topics.moved_)
    for (new, old), count in sorted(moves.items()):
        yield f"Moved from {title(old)} to {title(new)}: {count:,}"
    if not moves:
        yield "No document has changed its topic."
    if topics.ended_topics_:
        yield f"Ended: {', '.join(map(str, topics.ended_topics_))}"
    yield f"In no topic: {np.count_nonzero(model.dv.is_text & (topics.labels_ < 0)):,}"


def _memberships(model: JoSE, topics: TopicModel) -> dict[str, list[Any]]:
    store, state = model.dv.snapshot(), topics.state_
    assert state
    rows = np.flatnonzero(store.is_text)
    tags = store.tags_at(rows)
    columns = {"id": tags} | Placed.of_stored(state, store.vectors, rows).columns(state)
    columns["preview"] = listing.previews_of(model, tags)
    for name in store.kept_columns:
        columns[name + "_" * (name in columns)] = store.column(name)[rows].tolist()
    return columns


def _to_label(model: JoSE, topics: TopicModel) -> dict[str, list[Any]]:
    tags = topics.to_label(_ROWS_TO_LABEL)
    if not tags:
        logger.warning("there is no row left to label, so that file has only its header")
    numbers = topics.labels_[model.dv.rows_of(tags)]
    guesses = [topics[number].label if number >= 0 else None for number in numbers]
    previews = listing.previews_of(model, tags)
    return {"id": tags, "label": [None] * len(tags), "guess": guesses, "preview": previews}


def _refit(topics: TopicModel, model: JoSE, texts: Any, wanted: Any) -> None:
    before = len(topics.topics_)
    if wanted and topics.state_:
        topics.n_topics, topics.state_.asked_for = wanted, 0  # so that it counts as changed
    if len(topics.fit(model, texts).ended_topics_) == before:
        raise ValueError(
            "none of these topics carries over to this model, and nothing was written. Check that "
            "it is the right one; to start afresh, leave out --load."
        )


def _found(model: JoSE, texts: Any, options: Namespace) -> TopicModel:
    topics = _NumberedFromOne.load(options.load) if options.load else _NumberedFromOne()
    topics.set_params(n_documents=options.documents, random_state=options.seed)
    topics.n_words = options.words or topics.n_words
    if options.examples:
        topics.fit(model, texts, examples=options.named, allow_none=options.allow_none or None)
    elif options.refit:
        _refit(topics, model, texts, options.topics)
    elif not options.load:
        topics.set_params(n_topics=options.topics or _USUAL_NUMBER).fit(model, texts)
    else:
        topics.assign(model, texts)
        if options.topics == "auto":
            raise ValueError("-k auto needs a fit; pass --refit, or leave out --load")
        if options.topics:
            topics = topics.resized(options.topics, texts)
    try:
        for numbers in options.merge:
            topics.merge(numbers)
        for number in options.split:
            topics.split(number, documents=texts)
        topics.rename(dict(options.name))
    except KeyError as error:
        raise ValueError(error.args[0]) from None
    return topics


def _check(options: Namespace) -> None:
    arguments.checked(seed=options.seed)
    if options.refit and not options.load:
        raise ValueError("--refit needs the earlier topics; name their file with --load")
    if options.examples and options.topics:
        raise ValueError("the names in --examples are the topics; leave out -k")
    if options.allow_none and not options.examples:
        raise ValueError("--allow-none needs --examples, from which the other rows differ")
    targets = {flag: getattr(options, flag) for flag in ("html", "csv", "save")}
    targets["to-label"] = options.to_label
    targets = {flag: target for flag, target in targets.items() if target}
    if (path := options.to_label and local_path(options.to_label)) and path.exists():
        raise ValueError(f"{path} exists, and may hold labels; delete it, or name another file")
    for flag, target in targets.items():
        loaded = None if flag == "save" else options.load
        models.check_output(
            target,
            options.model,
            loaded,
            *options.inputs,
            *options.examples,
            kind=kinds.TOPICS if flag == "save" else None,
        )
    for first, second in itertools.combinations(targets, 2):
        if is_same(targets[first], targets[second]):
            raise ValueError(f"--{first} and --{second} need a file each")
    if "-" in options.inputs:
        raise ValueError("--texts may be read more than once; name a file")
    if (options.name or options.merge or options.split or options.refit) and not options.save:
        logger.warning("without --save, these changes are shown but not kept")


def _saves_in_place(options: Namespace) -> bool:
    return bool(options.load) and is_same(options.load, options.save)


def _digest(model: JoSE, options: Namespace) -> str:
    """Sum up all that decides what the command saves."""
    names = ["topics", "words", "documents", "seed", "refit", "name", "merge", "split"]
    names += ["named", "allow_none"]
    facts = [getattr(options, name) for name in names], len(options.inputs), bool(options.load)
    digest = hashlib.sha256(repr((facts, model.space)).encode())
    digest.update(model.dv.snapshot().serials.tobytes())
    if options.load and not _saves_in_place(options):
        with files.reading(options.load) as stream:
            digest.update(stream.read())
    return digest.hexdigest()[:32]


def _saved_before(digest: str, options: Namespace) -> TopicModel | None:
    """A command that is run again must not edit or refit its own result."""
    if kinds.kind_of(options.save) == kinds.TOPICS:
        saved = TopicModel.load(options.save)
        if saved.state_ and saved.state_.command == digest:
            return saved
    if not _saves_in_place(options):
        models.refuse_replacing_topics(options.save)
    return None


def run(options: Namespace) -> None:
    _check(options)
    if options.html:  # to say at once if its extra is missing
        importlib.import_module("gensim_jose.topics.page.page")
    files.check_present([options.model])
    with locking.lock(options.model) if options.save else contextlib.nullcontext():
        model = models.load(options, may_change=bool(options.save))
        if options.save and converting.convert_saved(model):
            model = models.load(options)
        options.named, texts = labels.examples(model, options), None
        if options.inputs:
            texts = inputs.documents_for(model, inputs.of(options).like(model.dv.table_options))
        digest = _digest(model, options) if options.save else ""
        saved = _saved_before(digest, options) if options.save else None
        sizes = None
        if options.refit:
            sizes = {each.number: each.size for each in TopicModel.load(options.load).topics_}
        topics = saved.assign(model) if saved else _found(model, texts, options)
        if options.html:
            output.progress(options, "drawing the map")
            name = PurePath(display_name(options.model)).name
            topics.to_html(
                options.html, texts,
                title=f"{len(topics.topics_)} topics of {name}", date_column=options.date_column,
                period=options.period, date_format=options.date_format,
            )  # fmt: skip
        if options.save and topics.state_:
            topics.state_.command = digest
            topics.save(options.save)
    described = [_described(model, topics, topic, sizes) for topic in topics.topics_]
    for target, columns in ((options.csv, _memberships), (options.to_label, _to_label)):
        if target:
            writing.write_columns(target, columns(model, topics), ".csv")
    changes = _lines_of_changes(model, topics) if options.refit else ()
    output.show(options, described, itertools.chain(_lines(described), changes))
