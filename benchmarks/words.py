"""Subwords on Rare Words beside fastText, words without documents, and Chinese characters."""

from __future__ import annotations

from pathlib import Path

import common
import peers
from gensim.models import FastText, KeyedVectors
from scipy.stats import spearmanr

from gensim_jose import JoSE, evaluation

MODELS = {
    "JoSE": peers.paragraph_model(JoSE),
    "JoSE, subwords=True": peers.paragraph_model(JoSE, subwords=True),
    "JoSE, document_vectors=False": peers.paragraph_model(JoSE, document_vectors=False),
    "fastText": peers.word_model(FastText),
}


def rare_words(data: Path, wv: KeyedVectors) -> float:
    """Every pair counts; one with a word that has no vector gets a cosine of 0."""
    pairs = evaluation.read_word_pairs(data / "wordsim/RW/rw.txt")
    cosines = [
        wv.similarity(a.lower(), b.lower()) if a.lower() in wv and b.lower() in wv else 0
        for a, b, _ in pairs
    ]
    return spearmanr(cosines, [score for *_, score in pairs])[0]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=MODELS, metavar="NAME")
    options = parser.parse_args()
    common.print_machine()
    common.print_header("Model", " / ".join(["Rare Words", *common.WORD_PAIRS]))
    for name in options.models:
        wv = MODELS[name](common.load(options.data, "wiki"), 1).wv
        scores = [rare_words(options.data, wv), *common.word_scores(options.data, wv).values()]
        common.print_row(name, common.slashed(scores))

    common.print_header("Tokenizer", "THUCNews NMI / F1")
    news = common.load(options.data, "thucnews-zh")
    for tokenizer in ("words", "words+chars"):
        models = (JoSE(news.raw_texts, tokenizer=tokenizer, workers=1, seed=n) for n in (1, 2, 3))
        runs = [common.document_scores(news, model.dv.vectors) for model in models]
        common.print_row(tokenizer, common.mean_and_spread(runs))


if __name__ == "__main__":
    main()
