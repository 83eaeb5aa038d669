"""Stream a corpus with smart_open. Give a path or URL, such as s3://bucket/corpus.txt.gz."""

import sys
from collections.abc import Iterator

import smart_open
from gensim.models.doc2vec import TaggedDocument
from gensim.test.utils import datapath
from gensim.utils import simple_preprocess

from gensim_jose import JoSE

source = sys.argv[1] if len(sys.argv) > 1 else datapath("lee_background.cor")

# One document a line needs no code.
model = JoSE(corpus_file=source, tokenizer="words")
print(f"corpus_file: {len(model.dv)} documents, {len(model.wv)} words")


# For your own tokens or tags, write a class whose __iter__ starts afresh.
class Stories:
    def __iter__(self) -> Iterator[TaggedDocument]:
        with smart_open.open(source, encoding="utf-8") as lines:
            for number, line in enumerate(lines):
                yield TaggedDocument(simple_preprocess(line), [f"story-{number}"])


model = JoSE(Stories())
print("nearest to story-0:", [tag for tag, _ in model.dv.most_similar("story-0", topn=3)])
