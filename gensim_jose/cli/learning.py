"""Adding rows to a model so that it learns their new words, and no earlier row moves."""

from __future__ import annotations

import numpy as np
from gensim.models.doc2vec import TaggedDocument

from gensim_jose import adding
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.jose import JoSE

# Below so many tokens one thread is quick enough, and gives the same model every time.
_FEW_TOKENS = 1_000_000


def add_and_learn(model: JoSE, corpus: LoadedCorpus, is_quiet: bool) -> adding.Added:
    """The rows come in as ``add_documents`` brings them, and are then trained as an update."""
    dv = model.dv
    can_learn = model.document_vectors and model.epoch_losses and not dv.is_wordless.all()
    added = adding.add(model, corpus, may_be_rerun=True)
    places = np.flatnonzero(added.is_new[corpus.batch.tags])
    rows, texts = added.rows[corpus.batch.tags[places]], corpus.texts_of(places)
    if not (can_learn and len(texts.tokens)):
        return added
    counts = np.bincount(texts.tokens, minlength=len(corpus.words)).tolist()
    tokens = np.split(np.array(corpus.words, object)[texts.tokens], texts.offsets[1:-1])
    documents = [
        TaggedDocument(each.tolist(), [tag]) for each, tag in zip(tokens, dv.tags_at(rows))
    ]
    dv.vectors[rows], dv.is_wordless[rows] = 0, True  # so they are trained from a fresh start
    settings = {name: getattr(model, name) for name in ("workers", "progress", "corpus_count")}
    model.build_vocab_from_freq({w: n for w, n in zip(corpus.words, counts) if n}, update=True)
    model.workers = 1 if len(texts.tokens) < _FEW_TOKENS else None
    model.progress = False if is_quiet else None
    document_locks, dv.vectors_lockf = (
        dv.vectors_lockf,
        np.ones(1, np.float32),
    )  # only new rows move
    model.train(documents, total_examples=len(documents), epochs=model.epochs)
    dv.vectors_lockf = document_locks
    model.__dict__.update(settings)
    return added._replace(store=dv.snapshot())
