"""Turns what the file reader yields back into words."""

from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.readers import FileReader


def read_back(path):
    lexicon, lines = Lexicon(), []
    for batch in FileReader([path], may_be_empty=True).read(lexicon):
        for piece, line in enumerate(batch.tags):
            if line == len(lines):
                lines.append([])
            lines[line].extend(batch.tokens[batch.offsets[piece] : batch.offsets[piece + 1]])
    words = lexicon.words
    assert sum(lexicon.counts) == sum(map(len, lines))
    return [[words[token] for token in line] for line in lines]
