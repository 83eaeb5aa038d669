"""How training scales with threads, on 20 Newsgroups. Run nothing else."""

from __future__ import annotations

import logging
import time
from concurrent.futures import ThreadPoolExecutor

import common

from gensim_jose import JoSE


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    common.print_machine()
    documents = common.load(options.data, "20news").documents

    def untrained(workers: int) -> JoSE:
        model = JoSE(workers=workers)
        model.build_vocab(documents)
        return model

    def train(model: JoSE) -> float:
        return common.seconds(model.train, documents, total_examples=len(documents), epochs=10)

    shares, shared, separate = [], [], []
    for _ in range(options.repeats):
        one, model, twins = train(untrained(1)), untrained(2), [untrained(1), untrained(1)]
        own, every = time.thread_time(), time.process_time()
        shared.append(one / train(model))
        shares.append(100 * (time.thread_time() - own) / (time.process_time() - every))
        with ThreadPoolExecutor(2) as pool:
            separate.append(sum(one / seconds for seconds in pool.map(train, twins)))
    ratios = [two / limit for two, limit in zip(shared, separate, strict=True)]
    print("the calling thread's percentage of the CPU time:", common.median_and_range(shares))
    print("two workers against one:", common.median_and_range(shared))
    print("two separate models against one:", common.median_and_range(separate))
    print("two workers against two separate models:", common.median_and_range(ratios))


if __name__ == "__main__":
    main()
