"""Search quality on four collections, and a query's time on 200,000 documents."""

from __future__ import annotations

import functools
import json
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import bm25s
import common
import numpy as np
import smart_open
import Stemmer

from gensim_jose import Collection, JoSE
from gensim_jose.corpus.tokenizers import split_words
from gensim_jose.search import SearchIndex

COLLECTIONS = ("cranfield", "med", "nfcorpus", "cacm")
DISCOUNTS = 1 / np.log2(np.arange(10) + 2)
FOLDER = tempfile.TemporaryDirectory()

Rankings = list[list[int]]
Engine = Callable[[list[str], list[str], int], Rankings]


def best_ten(scores: np.ndarray) -> Rankings:
    return np.argsort(-scores, axis=1, kind="stable")[:, :10].tolist()


def hybrid(language: str | None) -> Engine:
    def search(texts: list[str], queries: list[str], seed: int) -> Rankings:
        index = SearchIndex(JoSE(texts, workers=1, seed=seed), texts, language)
        return [[tag for tag, _ in hits] for hits in index.search(queries)]

    return search


@functools.cache
def collection_of(texts: tuple[str, ...], seed: int) -> Collection:
    path = Path(tempfile.mkdtemp(dir=FOLDER.name), "model")
    return Collection.create(path, list(texts), workers=1, seed=seed)


def collection(language: str | None) -> Engine:
    def search(texts: list[str], queries: list[str], seed: int) -> Rankings:
        documents = collection_of(tuple(texts), seed)
        return [[hit["id"] for hit in documents.search(q, language=language)] for q in queries]

    return search


def vectors_alone(texts: list[str], queries: list[str], seed: int) -> Rankings:
    model = JoSE(texts, workers=1, seed=seed)
    return best_ten(model.infer_vectors(queries) @ model.dv.vectors.T)


def bm25(stop_words: tuple[str, ...]) -> Engine:
    stemmer, dropped = Stemmer.Stemmer("english"), set(stop_words)

    def terms(text: str) -> list[str]:
        return stemmer.stemWords([word for word in split_words(text) if word not in dropped])

    def search(texts: list[str], queries: list[str], seed: int) -> Rankings:
        index = bm25s.BM25()
        index.index([terms(text) for text in texts], show_progress=False)
        return best_ten(np.array([index.get_scores(terms(query) or [""]) for query in queries]))

    return search


def minilm(texts: list[str], queries: list[str], seed: int) -> Rankings:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    return best_ten(model.encode(queries) @ model.encode(texts, batch_size=16).T)


# name: (engine, seeds)
ENGINES: dict[str, tuple[Engine, int]] = {
    "Collection, English": (collection("english"), 3),
    "Collection, no language": (collection(None), 3),
    "SearchIndex, English": (hybrid("english"), 3),
    "SearchIndex, no language": (hybrid(None), 3),
    "JoSE's vectors alone": (vectors_alone, 1),
    "BM25, stems": (bm25(()), 1),
    "BM25, stems and stop words": (bm25(bm25s.stopwords.STOPWORDS_EN_PLUS), 1),
    "MiniLM": (minilm, 1),
}


def ndcg(data: Path, name: str, engine: Engine, seed: int) -> float:
    with smart_open.open(data / "search" / f"{name}.json.gz", encoding="utf-8") as file:
        collection = json.load(file)
    documents, queries = collection["documents"], collection["queries"]
    # Seven of CACM's queries quote words for emphasis, and do not ask for an exact phrase.
    wanted = [each["text"].replace('"', " ") for each in queries]
    rankings = engine([each["text"] for each in documents], wanted, seed)
    scores = []
    for query, rows in zip(queries, rankings, strict=True):
        gains = [query["relevant"].get(documents[row]["id"], 0) for row in rows]
        ideal = sorted(query["relevant"].values(), reverse=True)[:10]
        scores.append(DISCOUNTS[: len(gains)] @ gains / (DISCOUNTS[: len(ideal)] @ ideal))
    return float(np.mean(scores))


def time_a_query(data: Path) -> None:
    """The documents are runs of 40 tokens of Wikipedia, and each query is 5 of one's."""
    tokens = [word for words in common.load(data, "wiki").texts for word in words]
    texts = [tokens[start : start + 40] for start in range(0, 8_000_000, 40)]
    queries = [" ".join(words[10:15]) for words in texts[::1000]]
    stored = Collection.create(Path(FOLDER.name, "large"), list(map(" ".join, texts)), epochs=1)
    stored.search("war", language="english")
    model = JoSE(texts, epochs=1)
    index, peer = SearchIndex(model, texts, "english"), bm25s.BM25()
    options = {
        "stopwords": "en_plus",
        "stemmer": Stemmer.Stemmer("english"),
        "show_progress": False,
    }
    peer.index(bm25s.tokenize([" ".join(words) for words in texts], **options), show_progress=False)
    print(f"\nthe first query indexes the keywords: {common.seconds(index.search, 'war'):.0f} s")

    def theirs(query: str) -> None:
        peer.retrieve(bm25s.tokenize(query, return_ids=False, **options), k=10, show_progress=False)
        model.dv.vectors @ model.dv.vectors[0]

    engines = {
        "Collection, with snippets": functools.partial(stored.search, language="english"),
        "SearchIndex": index.search,
        "bm25s and one product": theirs,
    }
    rounds = [
        [
            1000 * common.seconds(list, map(each, queries)) / len(queries)
            for each in engines.values()
        ]
        for _ in range(5)
    ]
    for name, values in zip(engines, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {common.median_and_range(values, 1)} ms a query")


def quotations(data: Path) -> None:
    """Search for eight words in a row from each of the 200 longest posts of 20 Newsgroups.

    Replies quote posts, and some posts were sent twice, so many such passages are not unique.
    """
    texts = list(dict.fromkeys(common.load(data, "20news").raw_texts))
    posts, random = collection_of(tuple(texts), 1), np.random.default_rng(0)
    joined = [" ".join(["", *split_words(text), ""]) for text in texts]
    is_first, is_unique, has_passage = [], [], []
    for row in np.argsort([-len(text) for text in texts])[:200]:
        words = joined[row].split()
        passage = " ".join(words[random.integers(len(words) - 8) :][:8])
        holders = [n for n, text in enumerate(joined) if f" {passage} " in text]
        best = posts.search(passage, 1)[0]["id"]
        is_first.append(best == row)
        is_unique.append(len(holders) == 1)
        has_passage.append(best in holders)
    print(
        f"\nA post with the passage comes first for {np.mean(has_passage):.1%}, and the chosen "
        f"post for {np.mean(is_first):.1%}. Of the {sum(is_unique)} passages that only one post "
        f"has, that post comes first for {np.mean(is_first, where=is_unique):.1%}."
    )


def time_an_add(data: Path) -> None:
    tokens = [word for words in common.load(data, "wiki").texts for word in words]
    texts = [tokens[start : start + 40] for start in range(0, 4_008_000, 40)]
    model = JoSE(texts[:100_000], epochs=1)
    index = SearchIndex(model, texts[:100_000], "english")
    index.search("war")

    def add_and_search(words: list[str]) -> None:
        model.add_documents([words])
        index.add([words])
        index.search(" ".join(words[10:15]))

    spent = [1000 * common.seconds(add_and_search, words) for words in texts[100_000:]]
    print(f"an add to 100,000, and a search: {common.median_and_range(spent, 1)} ms")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--engines", nargs="*", choices=ENGINES, default=ENGINES, metavar="NAME")
    parser.add_argument("--time", action="store_true", help="also time a query; run nothing else")
    parser.add_argument("--quotations", action="store_true", help="also search for quoted words")
    options = parser.parse_args()
    common.print_machine()
    logging.disable(logging.WARNING)  # of each query with no known word
    common.print_header("nDCG@10", *COLLECTIONS, "Mean")
    for name in options.engines:
        engine, seeds = ENGINES[name]
        scores = [
            np.mean([ndcg(options.data, collection, engine, seed + 1) for seed in range(seeds)])
            for collection in COLLECTIONS
        ]
        common.print_row(name, *(f"{score:.3f}" for score in (*scores, np.mean(scores))))
    if options.quotations:
        quotations(options.data)
    if options.time:
        time_a_query(options.data)
        time_an_add(options.data)


if __name__ == "__main__":
    main()
