"""Word vectors from the Wikipedia sample beside gensim's, and Chinese characters."""

from __future__ import annotations

import functools
from pathlib import Path

import common
import numpy as np
from gensim.models import FastText, KeyedVectors, Word2Vec
from gensim.test.utils import datapath
from scipy.stats import spearmanr

from gensim_jose import JoSE, evaluation

OURS = {
    "JoSE": JoSE,
    "document_vectors=False": functools.partial(JoSE, document_vectors=False),
    "and subwords=True": functools.partial(JoSE, document_vectors=False, subwords=True),
}
TUNED = {"window": 10, "sample": 1e-4}
PEERS = {
    "Skip-gram": functools.partial(Word2Vec, sg=1, **TUNED),
    "Skip-gram, as JoSE": functools.partial(Word2Vec, sg=1, window=3, negative=20, sample=1e-4),
    "CBOW, tuned": functools.partial(Word2Vec, alpha=0.05, negative=10, **TUNED),
    "CBOW, default": Word2Vec,
    "fastText": functools.partial(FastText, sg=1, **TUNED),
}
MODELS = OURS | PEERS
COMMONEST = 30_000


def analogies(wv: KeyedVectors) -> float:
    """Answer every second of Google's questions by b - a + c, as gensim does."""
    lines = Path(datapath("questions-words.txt")).read_text().lower().splitlines()
    rows = np.array(
        [
            [wv.key_to_index.get(word, COMMONEST) for word in line.split()]
            for line in lines[::2]
            if not line.startswith(":")
        ]
    )
    rows, vectors, right = rows[rows.max(axis=1) < COMMONEST], wv.get_normed_vectors(), 0
    for part in np.array_split(rows, 16):
        a, b, c, answers = part.T
        cosines = (vectors[b] - vectors[a] + vectors[c]) @ vectors[:COMMONEST].T
        np.put_along_axis(cosines, part[:, :3], -np.inf, axis=1)
        right += np.count_nonzero(cosines.argmax(axis=1) == answers)
    return right / len(rows)


def rare_words(data: Path, wv: KeyedVectors) -> float:
    """Every pair counts; one with a word that has no vector gets a cosine of 0."""
    pairs = evaluation.read_word_pairs(data / "wordsim/RW/rw.txt")
    cosines = [
        wv.similarity(a.lower(), b.lower()) if a.lower() in wv and b.lower() in wv else 0
        for a, b, _ in pairs
    ]
    return spearmanr(cosines, [score for *_, score in pairs])[0]


def scores(data: Path, wv: KeyedVectors) -> dict[str, float]:
    others = {"Analogies": analogies(wv), "Rare Words": rare_words(data, wv)}
    return common.word_scores(data, wv) | others


def measure(data: Path, name: str, seed: int) -> dict[str, float]:
    wiki = common.load(data, "wiki")
    model, spent = common.with_cpu_seconds(
        MODELS[name], wiki.texts, epochs=wiki.epochs, workers=1, seed=seed
    )
    return scores(data, model.wv) | {"Seconds": spent}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=MODELS, metavar="NAME")
    parser.add_argument("--cache", type=Path, help="a folder for the peers' results")
    parser.add_argument("--chinese", action="store_true")
    options = parser.parse_args()
    common.print_machine()
    common.print_header("Model", *common.WORD_PAIRS, "Analogies", "Rare Words", "CPU seconds")
    for name in options.models:
        run = functools.partial(measure, options.data, name)
        if name in OURS:
            runs = [run(seed) for seed in (1, 2, 3)]
        else:
            runs = [common.cached(options.cache, f"words {name}", functools.partial(run, 1))]
        *means, spent = np.mean([list(each.values()) for each in runs], axis=0)
        common.print_row(name, *(f"{mean:.3f}" for mean in means), f"{spent:.0f}")
    if not options.chinese:
        return

    common.print_header("Tokenizer", "THUCNews NMI / F1")
    news = common.load(options.data, "thucnews-zh")
    for tokenizer in ("words", "words+chars"):
        models = (JoSE(news.raw_texts, tokenizer=tokenizer, workers=1, seed=n) for n in (1, 2, 3))
        runs = [common.document_scores(news, model.dv.vectors) for model in models]
        common.print_row(tokenizer, common.mean_and_spread(runs))


if __name__ == "__main__":
    main()
