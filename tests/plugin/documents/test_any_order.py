"""Any sequence of calls, beside a plain dict of what each tag holds."""

import contextlib
import copy
import functools
import itertools
import pickle

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import small_model, temporary_folder, train
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from gensim_jose import JoSE
from gensim_jose.search import SearchIndex
from gensim_jose.topics import TopicModel

SUBJECTS = 6
randoms = st.integers(0, 999).map(np.random.default_rng)
TAGS = {"untagged": None, "ints": lambda n: 3 * n + 1, "strings": "d{}".format}


def text(number):
    """Its words tell its subject, and its last word which text it is."""
    subject = np.random.default_rng(number).integers(SUBJECTS)
    words = np.random.default_rng(number).integers(8, size=12)
    return [*(f"s{subject}w{word}" for word in words), f"code{number}x"]


@functools.cache
def trained(kind):
    numbers = range(36)
    corpus = [TaggedDocument(text(n), [TAGS[kind](n)]) if TAGS[kind] else text(n) for n in numbers]
    return small_model(corpus, min_count=2, epochs=10)


class AnyOrder(RuleBasedStateMachine):
    @initialize(kind=st.sampled_from(list(TAGS)), shuffle=st.booleans())
    def start(self, kind, shuffle):
        self.model, self.tag_of = copy.deepcopy(trained(kind)), TAGS[kind]
        self.model.shuffle = shuffle
        self.holds = {(self.tag_of or int)(n): n for n in range(36)}  # each tag's text
        self.removed, self.numbers = {}, itertools.count(36)
        self.index, self.indexed, self.topics = None, set(), TopicModel(3)
        self.stack = contextlib.ExitStack()
        self.folder = self.stack.enter_context(temporary_folder())

    def teardown(self):
        if hasattr(self, "stack"):
            self.stack.close()

    def corpus(self, numbers):
        return [
            TaggedDocument(text(n), [self.tag_of(n)]) if self.tag_of else text(n) for n in numbers
        ]

    def ever_held(self):
        return sorted([*self.holds.values(), *self.removed.values()])

    def take_new(self, count):
        numbers = list(itertools.islice(self.numbers, count))
        self.holds.update({(self.tag_of or int)(n): n for n in numbers})
        return numbers

    def after_training(self):
        if self.index is not None:
            try:
                len(self.index)
            except ValueError:  # it says that it is stale
                self.index = None

    @rule(random=randoms, share=st.sampled_from([0.3, 1]), is_frozen=st.booleans())
    def train_on_some_in_any_order(self, random, share, is_frozen):
        numbers = random.permutation(self.ever_held())[: int(share * len(self.ever_held()))]
        self.model.wv.vectors_lockf = np.float32([not is_frozen])
        train(self.model, self.corpus(numbers.tolist()), epochs=2, start_alpha=0.01)
        self.after_training()

    @rule(count=st.integers(1, 4), with_earlier=st.booleans())
    def update(self, count, with_earlier):
        corpus = self.corpus(self.ever_held() * with_earlier + self.take_new(count))
        self.model.build_vocab(corpus, update=True)
        train(self.model, corpus, epochs=2, start_alpha=0.01)
        self.after_training()

    @rule(count=st.integers(0, 4), with_earlier=st.booleans())
    def add(self, count, with_earlier):
        earlier = self.ever_held() * (with_earlier and not self.tag_of)
        new = self.take_new(count)
        added = self.model.add_documents(self.corpus(earlier + new))
        assert added == [(self.tag_of or int)(n) for n in new]
        if self.index is not None:
            assert self.index.add(self.corpus(new)) == added
            self.indexed.update(added)

    @precondition(lambda self: len(self.holds) > 24)
    @rule(random=randoms, count=st.integers(1, 3))
    def remove(self, random, count):
        tags = [list(self.holds)[n] for n in random.choice(len(self.holds), count, replace=False)]
        self.model.remove_documents(tags)
        self.removed.update({tag: self.holds.pop(tag) for tag in tags})

    @rule(random=randoms)
    def make_index(self, random):
        corpus = self.corpus(random.permutation(self.ever_held()).tolist())
        self.index, self.indexed = SearchIndex(self.model, corpus), set(self.holds)

    @rule(mmap=st.sampled_from([None, "r", "pickle"]))
    def save_and_load(self, mmap):
        name = self.folder / str(len(list(self.folder.iterdir())))
        if self.index is not None:
            self.index.save(f"{name}.index")
        if self.topics.state_:
            self.topics.save(f"{name}.json")
            self.topics = TopicModel.load(f"{name}.json")
        self.model.save(name)
        is_pickled = mmap == "pickle"
        self.model = pickle.loads(pickle.dumps(self.model)) if is_pickled else JoSE.load(name, mmap)
        if self.index is not None:
            self.index = SearchIndex.load(f"{name}.index", self.model)

    @rule()
    def refit(self):
        topics, dv = self.topics.fit(self.model), self.model.dv
        assert {dv.index_to_key[row] for row in np.flatnonzero(topics.labels_ >= 0)} == set(
            self.holds
        )

    @invariant()
    def each_tag_gives_its_own_text_s_vector(self):
        dv = self.model.dv
        found = dv.most_similar([np.ones(dv.vector_size)], topn=999)
        assert sorted(tag for tag, _ in found) == sorted(self.holds)
        subjects = self.model.infer_vectors(
            [[f"s{s}w{w}" for w in range(8)] for s in range(SUBJECTS)]
        )
        for tag, number in self.holds.items():
            assert (subjects @ dv[tag]).argmax() == int(text(number)[0][1])
            assert isinstance(tag, str) or dv.get_index(tag) == tag
        for tag in self.removed:
            assert tag not in dv
            with pytest.raises(KeyError):
                dv[tag]

    @precondition(lambda self: self.index is not None)
    @invariant()
    def the_index_finds_each_text_under_its_tag(self):
        tags = [tag for tag in self.holds if tag in self.indexed]
        assert len(self.index) == len(tags)
        found = self.index.search([f"code{self.holds[tag]}x" for tag in tags], topn=1)
        assert [hits[0][0] for hits in found] == tags
        assert not any(self.index.search([f"code{n}x" for n in self.removed.values()]))


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=25, stateful_step_count=15)
