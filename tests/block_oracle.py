"""The block step in float64 NumPy, written from the equations in docs/how-it-works/training.md."""

import numpy as np
from oracle import Oracle, below, splitmix

from gensim_jose.core.compat import strict_zip

ANCHORS = 8
# The kernel draws one step's negatives, and then those of this many steps at a time.
STEPS_DRAWN = 32
USES_OF_A_DRAW = 4
STAND_IN_RATE = 2
FEW_ANCHORS = 4


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6)


def closeness(rule, anchors, positives):
    """The weight of each pair, from the places of the two words."""
    distance = np.abs(np.subtract.outer(anchors, positives))
    is_pair = (distance <= rule.window) & ((distance > 0) | (rule.window == 0))
    return is_pair / (1 + rule.block.fading * np.maximum(distance - 1, 0))


def slacks(margin, anchors, positives, negatives):
    """By anchor, positive and negative."""
    return margin - (anchors @ positives.T)[:, :, None] + (anchors @ negatives.T)[:, None, :]


def pair_weights(close, slack):
    """Each anchor's summed active pairs: with each positive, and with each negative."""
    active = close[:, :, None] * (slack > 0)
    return active.sum(axis=2), active.sum(axis=1)


def step(rule, w, tokens, places, negatives, margin, alpha, d, d_rate, spacing=1):
    """Update in place. `places` are the anchors' among `tokens`. Returns closeness and slacks."""
    contexts = tokens[places]
    up_rows, down_rows = unit(w.words[tokens]), unit(w.words[negatives])
    v = unit(w.contexts[contexts]) * (rule.window > 0)
    anchors = v + rule.document_weight * unit(d)
    close = spacing * closeness(rule, places, np.arange(len(tokens)))
    slack = slacks(margin, anchors, up_rows, down_rows)
    up, down = (rule.block.pair_weight * each for each in pair_weights(close, slack))

    pulls = up @ up_rows - down @ down_rows
    for word, x, g in strict_zip(contexts, v, pulls):
        if rule.window and (rate := alpha * w.context_rates[word]):
            w.contexts[word] = x + rate * g
    if d_rate:
        d[:] = unit(d) + d_rate * pulls.sum(axis=0)
    for word, x, g in strict_zip(negatives, down_rows, -down.T @ anchors):
        if rate := alpha * rule.negative_rate * w.word_rates[word]:
            w.words[word] = x + rate * g / max(1 - rate * x @ g, 1)
    damped = up * (1 - rule.block.damping * anchors @ up_rows.T)
    for word, x, g in strict_zip(tokens, up_rows, damped.T @ anchors):
        if rate := alpha * w.word_rates[word]:
            w.words[word] = x + rate * g
    return close, slack


class BlockOracle(Oracle):
    """Walks documents with the same random numbers as the kernel."""

    def __init__(self, rule, weights, seed, halves_anchors=False):
        super().__init__(rule, weights, seed)
        self.halves_anchors = halves_anchors and rule.window >= FEW_ANCHORS
        self.passed = seed % 2  # kept tokens of earlier pieces, from a random start
        self.bits = splitmix(next(splitmix(seed)))
        self.drawn = []
        self.loss = self.pairs = 0

    def draw(self, steps, uses=1):
        count = self.rule.block.negatives
        fresh = [[self.negative(next(self.bits)) for _ in range(count)] for _ in range(steps)]
        self.drawn += fresh * uses

    def blocks(self, length):
        """Yield the range of each block's anchors, and that of its positives."""
        window, size, reach, start = self.rule.window, ANCHORS, self.rule.window, 0
        if window and self.rule.shrink_windows:
            size, reach = window + 1, 0
            if length > size:
                start = -below(next(self.bits), size)
        for first in range(start, length, size):
            anchors = range(max(first, 0), min(first + size, length))
            positives = range(max(anchors.start - reach, 0), min(anchors.stop + reach, length))
            if len(positives) > 1 or not window:
                yield from (
                    (anchors[at : at + ANCHORS], positives)
                    for at in range(0, len(anchors), ANCHORS)
                )

    def take_steps(self, kept, tags, first_alpha, last_alpha):
        rule, w = self.rule, self.w
        margin = rule.margin * max(rule.block.short_length / (len(kept) + 1), 1) ** 0.5
        if not rule.shrink_windows:
            partners = min(2 * rule.window, len(kept) - 1)
            weight = rule.block.pair_weight * 4 / max(partners, 4)
            rule = rule._replace(block=rule.block._replace(pair_weight=weight))
        documents = [(w.documents[tag], w.document_rates[tag]) for tag in tags]
        documents = documents or [(w.words[kept].sum(axis=0), STAND_IN_RATE)]
        for anchors, positives in self.blocks(len(kept)):
            alpha = first_alpha + (last_alpha - first_alpha) * anchors.start / len(kept)
            if len(self.drawn) == 1:
                self.draw(STEPS_DRAWN, USES_OF_A_DRAW)
            negatives = self.drawn.pop(0)
            leader = below(next(self.bits), len(tags)) if len(tags) > 1 else 0
            spacing = 2 if self.halves_anchors and len(anchors) > FEW_ANCHORS else 1
            chosen = np.array([at for at in anchors if (self.passed + at) % spacing == 0])
            for tag, (d, d_rate) in enumerate(documents):
                close, slack = step(
                    rule, w, kept[positives], chosen - positives.start, negatives,
                    margin, alpha * (tag == leader), d, alpha * d_rate, spacing,
                )  # fmt: skip
                self.slacks.extend(slack[close > 0].ravel())
                self.loss += np.sum(close[:, :, None] * np.maximum(slack, 0))
                self.pairs += close.sum() * len(negatives)
        self.passed += len(kept)

    def train(self, batch, first_alpha, last_alpha):
        def is_kept(word):
            return next(self.bits) % 2**32 <= self.w.keep[word] and word >= 0

        pieces = [batch.slice(n, n + 1) for n in range(len(batch))]
        kept = [np.int64([word for word in piece.tokens if is_kept(word)]) for piece in pieces]
        self.kept = sum(map(len, kept))
        self.draw(1)
        alphas = first_alpha + (last_alpha - first_alpha) * batch.offsets / len(batch.tokens)
        for n, piece in enumerate(pieces):
            self.take_steps(kept[n], piece.tags, alphas[n], alphas[n + 1])
