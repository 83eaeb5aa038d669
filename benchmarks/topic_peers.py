"""Topics beside BERTopic's and Top2Vec's, each at its defaults. Needs bertopic and top2vec."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

import common
import numpy as np
import teachers
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score

from gensim_jose import JoSE
from gensim_jose.corpus.tokenizers import split_words
from gensim_jose.topics import TopicModel

CORPORA = ("stackoverflow", "agnews8k", "r8")
MODELS = ("JoSE", "JoSE, taught", "BERTopic", "Top2Vec")

# Each document's topic, and each topic's ten words.
Found = tuple[Sequence[int], list[list[str]]]


def coherence(texts: list[str], topics: list[list[str]]) -> float:
    """The mean NPMI of each topic's pairs of words, over the corpus's documents."""
    counter = CountVectorizer(analyzer=split_words, binary=True)
    holds = counter.fit_transform(texts).tocsc()
    scores = []
    for words in topics:
        known = [counter.vocabulary_[word] for word in words if word in counter.vocabulary_]
        joint = (holds[:, known].T @ holds[:, known]).toarray() / len(texts)
        chance = np.outer(joint.diagonal(), joint.diagonal())
        joint = np.clip(joint, 1e-12, 1 - 1e-12)
        pairs = np.triu_indices(len(known), 1)
        scores.append(np.mean(np.log(joint / chance)[pairs] / -np.log(joint[pairs])))
    return float(np.nanmean(scores))


def jose(model: JoSE, texts: list[str], count: int | None) -> Found:
    topics = TopicModel(count or "auto").fit(model, texts)
    return topics.labels_, [[word for word, _ in topic.words] for topic in topics.topics_]


def bertopic(texts: list[str], vectors: np.ndarray, count: int) -> list[Found]:
    """It leaves many documents in no topic, so it is given its own remedy for that."""
    from bertopic import BERTopic

    model, results = BERTopic().fit(texts, vectors), []
    for is_reduced in (False, True):
        if is_reduced:
            model.reduce_topics(texts, count + 1)
        labels = model.topics_
        if -1 in labels:
            labels = model.reduce_outliers(texts, labels, strategy="embeddings", embeddings=vectors)
        words = [[word for word, _ in found] for n, found in model.get_topics().items() if n >= 0]
        results.append((labels, words))
    return results


def top2vec(texts: list[str], vectors: np.ndarray, count: int, encoder: object) -> list[Found]:
    from top2vec import Top2Vec

    known = dict(zip(texts, vectors, strict=True))

    def embed(batch: list[str]) -> np.ndarray:
        if all(text in known for text in batch):
            return np.array([known[text] for text in batch])
        return encoder.encode(list(batch))

    model = Top2Vec(texts, embedding_model=embed, verbose=False)
    found = model.doc_top, [list(words[:10]) for words in model.topic_words]
    if model.get_num_topics() <= count:
        return [found, found]
    model.hierarchical_topic_reduction(count)
    return [found, (model.doc_top_reduced, [list(w[:10]) for w in model.topic_words_reduced])]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--cache", type=Path, required=True, help="for MiniLM's vectors")
    options = parser.parse_args()
    common.print_machine()
    common.print_header("Corpus", "Model", "Topics", "NMI / NPMI", "At the true number", "Seconds")
    for name in CORPORA:
        corpus = common.load(options.data, name)
        texts, count = list(corpus.raw_texts), len(set(corpus.labels))
        # MiniLM's vectors are cached, so each model is charged for its texts at a sample's rate.
        encoder, sample = teachers.load(teachers.MINILM), texts[:: len(texts) // 500]
        seconds_a_text = common.with_cpu_seconds(encoder.encode, sample)[1] / len(sample)
        vectors = teachers.Cached(options.cache).encode(texts)
        for model in options.models:
            start = time.process_time()
            if model.startswith("JoSE"):
                ours = JoSE(texts, workers=1, teacher=None if model == "JoSE" else vectors)
                results = [jose(ours, texts, None)]
                taught = 0 if model == "JoSE" else min(len(texts), ours.teacher_documents)
                spent = taught * seconds_a_text + time.process_time() - start
                results.append(jose(ours, texts, count))
            else:
                is_bertopic = model == "BERTopic"
                results = (
                    bertopic(texts, vectors, count)
                    if is_bertopic
                    else top2vec(texts, vectors, count, encoder)
                )
                spent = len(texts) * seconds_a_text + time.process_time() - start
            cells = [
                common.slashed(
                    [normalized_mutual_info_score(corpus.labels, labels), coherence(texts, words)]
                )
                for labels, words in results
            ]
            common.print_row(name, model, len(results[0][1]), *cells, f"{spent:.0f}")


if __name__ == "__main__":
    main()
