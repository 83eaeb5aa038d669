"""Any sequence of changes to a collection, beside a plain dict of its rows."""

import contextlib
import itertools
import os

import numpy as np
import pandas as pd
from helpers import temporary_folder
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from tickets import SETTINGS, stored_files, text, tickets

from gensim_jose import Collection, TableCorpus
from gensim_jose.topics import TopicModel

randoms = st.integers(0, 999).map(np.random.default_rng)


class AnySequence(RuleBasedStateMachine):
    @initialize(has_ids=st.booleans(), has_dates=st.booleans())
    def start(self, has_ids, has_dates):
        self.stack = contextlib.ExitStack()
        self.folder = self.stack.enter_context(temporary_folder())
        self.has_ids, self.kept = has_ids, ["status"] + ["date"] * has_dates
        self.statuses = dict.fromkeys(range(24), "open")  # of the rows that it should have
        self.removed, self.numbers, self.names = {}, itertools.count(24), itertools.count()
        self.path, self.index, self.topics = (self.new_name() for _ in range(3))
        table = TableCorpus(self.frame(self.statuses), id="id" if has_ids else None, keep=self.kept)
        self.collection = Collection.create(self.path, table, **SETTINGS)
        self.collection.write_index(self.index, table)
        TopicModel(3).fit(self.collection).save(self.topics)
        self.placed = {}

    def teardown(self):
        if hasattr(self, "stack"):
            self.stack.close()

    def new_name(self):
        return self.folder / f"file{next(self.names)}"

    def frame(self, numbers):
        frame = tickets(numbers, *["id"] * self.has_ids, *self.kept)
        frame["text"] = list(map(self.text, frame.index))
        return frame.assign(status=[(self.removed | self.statuses)[n] for n in frame.index])

    @staticmethod
    def text(number):
        return f"{text(number)} name{number}x name{number}x"

    def tags(self):
        found = self.collection.to_frame()["text"]
        return {int(each.rpartition("name")[2][:-1]): tag for tag, each in found.items()}

    @rule(
        random=randoms, count=st.integers(1, 20), with_earlier=st.booleans(), to_other=st.booleans()
    )
    def add(self, random, count, with_earlier, to_other):
        earlier = [*self.statuses, *self.removed] * with_earlier
        new = list(itertools.islice(self.numbers, count))
        self.statuses |= dict.fromkeys(new, "open")
        output = self.new_name() if to_other else None
        result = self.collection.add(self.frame(random.permutation(earlier + new)), output=output)
        assert (result["added"], result["left_out"]) == (count, len(self.removed) * with_earlier)
        if to_other:
            os.replace(output, self.path)

    @rule(random=randoms, count=st.integers(2, 30))
    def add_again_in_any_order(self, random, count):
        numbers = [*random.permutation(list(self.statuses))[:count], *self.removed]
        assert self.collection.add(self.frame(random.permutation(numbers)))["added"] == 0

    @rule(random=randoms)
    def add_an_overlap(self, random):
        new = next(self.numbers)
        numbers = [new, *random.permutation(list(self.statuses))[:5]]
        self.statuses[new] = "open"
        assert self.collection.add(self.frame(numbers), repeats="skip")["added"] == 1

    @precondition(lambda self: self.has_ids)
    @rule(random=randoms)
    def update_a_column(self, random):
        numbers = random.permutation(list(self.statuses))[:4].tolist()
        self.statuses |= dict.fromkeys(numbers[:2], f"state{next(self.names)}")
        assert self.collection.add(self.frame(numbers))["updated"] == 2

    @precondition(lambda self: len(self.statuses) > 16)
    @rule(random=randoms, count=st.integers(1, 3))
    def remove(self, random, count):
        tags, numbers = self.tags(), random.permutation(list(self.statuses))[:count].tolist()
        assert self.collection.remove([tags[n] for n in numbers])["removed"] == count
        self.removed |= {n: self.statuses.pop(n) for n in numbers}
        self.placed = {n: topic for n, topic in self.placed.items() if n not in numbers}
        stored = b"".join(stored_files(self.folder).values())
        assert not [n for n in self.removed if f"name{n}x".encode() in stored]

    @precondition(lambda self: self.removed)
    @rule()
    def restore(self):
        number, self.statuses[number] = self.removed.popitem()
        assert self.collection.add(self.frame([number]))["added"] == 1

    @rule()
    def retrain(self):
        assert self.collection.retrain()["documents"] == len(self.statuses)

    @rule(which=st.sampled_from(["path", "index", "topics"]), with_texts=st.booleans())
    def rename_and_reopen(self, which, with_texts):
        old, new = getattr(self, which), self.new_name()
        os.rename(old, new)
        if with_texts and os.path.exists(f"{old}.texts"):
            os.rename(f"{old}.texts", f"{new}.texts")
        setattr(self, which, new)
        self.collection = Collection.open(self.path)

    @invariant()
    def it_holds_each_row_once(self):
        found, expected = self.collection.to_frame(), self.frame(self.statuses)
        if "date" in expected:
            expected["date"] = pd.to_datetime(expected["date"])
        columns = ["text", *self.kept] + ["id"] * self.has_ids
        rows = [sorted(each[columns].values.tolist()) for each in (found.reset_index(), expected)]
        assert rows[0] == rows[1]

    @invariant()
    def search_finds_the_newest_and_no_removed_row(self):
        number, tags = list(self.statuses)[-1], self.tags()
        for index in (None, self.index):
            hits = self.collection.search(f"name{number}x", 999, index=index)
            assert (hits[0]["id"], hits[0]["preview"]) == (tags[number], self.text(number))
            assert sorted(hit["id"] for hit in hits) == sorted(tags.values())

    @invariant()
    def no_row_changes_its_topic(self):
        labels, dv = TopicModel.load(self.topics, self.collection).labels_, self.collection.model.dv
        placed = {number: labels[dv.get_index(tag)] for number, tag in self.tags().items()}
        assert placed.items() >= self.placed.items()
        self.placed = placed


TestAnySequence = AnySequence.TestCase
TestAnySequence.settings = settings(
    max_examples=15, stateful_step_count=12, phases=[Phase.generate]
)
