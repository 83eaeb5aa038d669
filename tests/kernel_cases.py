"""Random inputs for the kernel."""

from types import SimpleNamespace

import numpy as np
import oracle
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from gensim_jose.core.batch import Batch
from gensim_jose.core.rule import Rule, Weights
from gensim_jose.plugin.kernel.jose_inner import alias_table

WORDS = 12
ONLY = np.zeros(1, np.int64)
seeds = st.integers(0, 2**32 - 1)
quick = settings(max_examples=25, suppress_health_check=list(HealthCheck))


def unit_rows(random, count, size):
    rows = random.normal(size=(count, size))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def random_case(seed, size, shared, negatives=None):
    """A small vocabulary, so that words repeat within a window and among its negatives."""
    random = np.random.default_rng(seed)

    def rates(count):
        return random.choice([0, 0.5, 1, 2], count).astype(np.float32)

    rule = Rule(
        window=int(random.choice([0, 1, 3, 20])),
        shrink_windows=random.random() < 0.7,
        share_negatives=shared,
        negatives=negatives or (5 if shared else 2),
        fresh_negatives=random.choice([1, 2]),
        pair_weight=0.4 if shared else 1,
        margin=random.choice([0.03, 0.15, 0.5]),
        cosine_negatives=random.random() < 0.5,
        negative_rate=random.choice([0.85, 1]),
        document_weight=random.choice([0.75, 1]),
        pooled_weight=3,
        repeat_power=0.7,
    )
    arrays = Weights(
        *(unit_rows(random, count, size) for count in (WORDS, WORDS, 3)),
        *(rates(count) for count in (WORDS, WORDS, 3)),
        document_lengths=np.int64([1, 100, 1000]),
        keep=random.choice([2**31, 2**32 - 1], WORDS).astype(np.uint32),
        alias=alias_table(random.random(WORDS) + 0.1),
        pool_weights=random.uniform(0.5, 2, WORDS).astype(np.float32),
        centre=0.1 * unit_rows(random, 1, size)[0],
    )
    tokens = random.integers(-1, WORDS, random.integers(1, 45 if shared else 12), np.int32)
    tags = random.permutation(3)[: random.choice([0, 1, 1, 1, 3])].astype(np.int64)
    batch = Batch(tokens, np.int64([0, len(tokens)]), tags, np.int64([0, len(tags)]))
    return SimpleNamespace(
        rule=rule, arrays=arrays, batch=batch, oracle=oracle.Oracle(rule, arrays, seed)
    )


def train_on_degenerate_rows(back_end, case, length, alpha):
    """Equal words give g = 0, and v = -d gives a zero anchor. Returns all the rows' lengths."""
    words, contexts, documents = case.arrays[:3]
    words[1:6], contexts[:] = words[0], -documents[0]
    tokens = np.arange(length, dtype=np.int32) % 8
    batch = Batch(tokens, np.int64([0, length]), ONLY, np.int64([0, 1]))
    rule = case.rule._replace(window=3, document_weight=1)
    back_end(rule, case.arrays).train(batch, ONLY, alpha, alpha, 1)
    return np.linalg.norm(np.vstack([words, contexts, documents]), axis=1)
