"""JoSE and Doc2Vec on 1, 2, 4 and more workers, up to the number of cores. Run nothing else."""

from __future__ import annotations

import logging
import multiprocessing
import statistics
import tempfile
from pathlib import Path

import common
from gensim.models import Doc2Vec

from gensim_jose import EncodedCorpus, JoSE
from gensim_jose.core.limits import usable_cores


def jose_speed(corpus: EncodedCorpus, workers: int) -> float:
    model = JoSE(workers=workers)
    model.build_vocab(corpus)
    return corpus.total_words * 10 / common.seconds(model.train, corpus, epochs=10)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    common.print_machine()
    cores, news = usable_cores(), common.load(options.data, "20news")
    counts = [1 << power for power in range(cores.bit_length())]
    peer = Doc2Vec()
    peer.build_vocab(news.documents)
    sizes = {"total_examples": len(news.texts), "total_words": news.tokens}

    def peer_speed(workers: int, **corpus: object) -> float:
        """Its speed is the same in every epoch, so one will do."""
        peer.workers = workers
        return news.tokens / common.seconds(peer.train, epochs=1, **corpus, **sizes)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = folder / "news.txt"
        lines.write_text("".join(" ".join(words) + "\n" for words in news.texts), "utf-8")
        small = EncodedCorpus.build(folder / "news", news.documents)
        wikipedia = common.plain_wikipedia(options.data, folder)
        large = EncodedCorpus.build(folder / "wiki", corpus_file=wikipedia)
        runs = {
            "JoSE, 20news": (lambda n: jose_speed(small, n), options.repeats),
            "JoSE, Wikipedia sample": (lambda n: jose_speed(large, n), 1),
            "Doc2Vec, 20news": (lambda n: peer_speed(n, corpus_iterable=news.documents), 1),
            "The same, as corpus_file": (lambda n: peer_speed(n, corpus_file=str(lines)), 1),
        }
        common.print_header("M tokens/s, and against one worker", *map(str, counts))
        for label, (speed, repeats) in runs.items():
            rounds = [[speed(n) for n in counts] for _ in range(repeats)]
            medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
            common.print_row(label, *(f"{s / 1e6:.3g} ({s / medians[0]:.1f})" for s in medians))
        with multiprocessing.Pool(cores) as pool:
            limit = sum(pool.starmap(jose_speed, [(small, 1)] * cores, 1))
        print(f"\n{cores} separate models on 20news, in all: {limit / 1e6:.3g} M tokens/s")


if __name__ == "__main__":
    main()
