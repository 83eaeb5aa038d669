"""The algorithm in float64 NumPy, written from the equations in docs/how-it-works/training.md."""

import itertools
from collections import Counter, defaultdict

import numpy as np

from gensim_jose.core.compat import strict_zip


def cosine(x, y):
    return x @ y / max(np.linalg.norm(x) * np.linalg.norm(y), 1e-30)


def slacks(rule, words, positives, negatives, v, d):
    anchor = v + rule.document_weight * d
    return rule.margin - (words[positives] @ anchor)[:, None] + words[negatives] @ anchor


def directions(rule, words, positives, negatives, v, d):
    """Return minus the gradient for each positive, for each negative, and for v."""
    weight = rule.pair_weight * (slacks(rule, words, positives, negatives, v, d) > 0)
    anchor = v + rule.document_weight * d
    pull = weight.sum(1) @ words[positives] - weight.sum(0) @ words[negatives]
    return np.outer(weight.sum(1), anchor), -np.outer(weight.sum(0), anchor), pull


def retract(x, g):
    """Equations 5 to 7, with the learning rate and the multiplier already in g."""
    y = x + g - (x @ g) * x
    if g.any():
        x[:] = y / np.linalg.norm(y)


def step(rule, words, rates, positives, negatives, v, v_rate, d, d_rate):
    """Update in place, and return the pairs' slacks."""
    found = slacks(rule, words, positives, negatives, v, d)
    up, down, pull = directions(rule, words, positives, negatives, v, d)
    moves = defaultdict(float)
    for word, g in strict_zip(positives, up):
        moves[word] += (1 - cosine(words[word], g)) * g
    for word, g in strict_zip(negatives, down):
        multiplier = -cosine(words[word], g) if rule.cosine_negatives else 1
        moves[word] += rule.negative_rate * multiplier * g
    for word, g in moves.items():
        retract(words[word], rates[word] * g)
    retract(v, v_rate * (1 - cosine(v, pull)) * pull)
    retract(d, d_rate * (1 - cosine(d, pull)) * pull)
    return found


def splitmix(state):
    while True:
        state = bits = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31


def below(bits, bound):
    return (bits >> 32) * int(bound) >> 32


class Oracle:
    """Walks documents with the same random numbers as the kernel."""

    def __init__(self, rule, weights, seed):
        self.rule = rule
        self.w = type(weights)(
            *(a.astype(float if a.dtype.kind == "f" else np.int64) for a in weights)
        )
        self.token_bits, self.window_bits, bits = map(splitmix, itertools.islice(splitmix(seed), 3))
        self.draws = map(self.negative, bits)
        self.shared = [next(self.draws) for _ in range(rule.negatives)]
        self.slacks = []
        self.kept = 0

    def negative(self, bits):
        row = below(bits, len(self.w.words))
        return row if bits % 2**32 < self.w.alias[row, 0] else self.w.alias[row, 1]

    def steps(self, window):
        if not self.rule.share_negatives:
            for word in window:
                yield from (([word], [next(self.draws)]) for _ in range(self.rule.negatives))
        elif window:
            self.shared += itertools.islice(self.draws, self.rule.fresh_negatives)
            yield window, self.shared[-self.rule.negatives :]

    def walk(self, tokens, documents, first_alpha, last_alpha, move_words=True):
        """`documents` holds a (vector, rate) for each tag."""
        rule, w = self.rule, self.w
        zero = np.zeros(w.words.shape[1])
        draws = zip(tokens, self.token_bits)
        kept = [word for word, bits in draws if word >= 0 and bits % 2**32 <= w.keep[word]]
        self.kept += len(kept)
        for i, word in enumerate(kept):
            alpha = first_alpha + (last_alpha - first_alpha) * i / len(kept)
            window, v, v_rate, reach = [word], zero, 0, rule.window
            if rule.window:
                if rule.shrink_windows:
                    reach = 1 + below(next(self.window_bits), rule.window)
                window = kept[max(i - reach, 0) : i] + kept[i + 1 : i + 1 + reach]
                v, v_rate = w.contexts[word], w.context_rates[word]
            for positives, negatives in self.steps(window):
                leader = below(next(self.window_bits), len(documents)) if documents[1:] else 0
                for tag, (d, d_rate) in enumerate(documents or [(zero, 0)]):
                    rate = alpha * (move_words and tag == leader)
                    found = step(
                        rule, w.words, rate * w.word_rates, positives, negatives,
                        v, rate * v_rate, d, alpha * d_rate,
                    )  # fmt: skip
                    self.slacks.extend(found.ravel())

    def pool(self, tokens):
        w = self.w
        repeats = Counter(word for word in tokens if word >= 0)
        total = sum(
            w.pool_weights[word] * times**self.rule.repeat_power * (w.words[word] - w.centre)
            for word, times in repeats.items()
        )
        return total / np.linalg.norm(total)

    def blend(self, vector, tokens, share=1):
        total = vector + self.rule.pooled_weight * share * self.pool(tokens)
        return total / np.linalg.norm(total)

    def infer(self, tokens, rate, alpha, min_alpha, epochs):
        vector = self.pool(tokens)
        alphas = np.linspace(alpha, min_alpha, epochs + 1)
        for first, last in zip(alphas, alphas[1:]):
            self.walk(tokens, [(vector, rate)], first, last, move_words=False)
        return self.blend(vector, tokens)
