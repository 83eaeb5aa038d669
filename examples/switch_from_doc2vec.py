"""A Doc2Vec program, with one import changed."""

from gensim.models.doc2vec import TaggedLineDocument
from gensim.test.utils import datapath

from gensim_jose import JoSE as Doc2Vec  # was: from gensim.models import Doc2Vec

documents = list(TaggedLineDocument(datapath("lee_background.cor")))
model = Doc2Vec(vector_size=50, min_count=2, epochs=20, dm=0, dbow_words=1)
model.build_vocab(documents)
model.train(documents, total_examples=model.corpus_count, epochs=model.epochs)

tag, cosine = model.dv.most_similar([model.infer_vector(documents[42].words)])[0]
print(f"Inferred again, document 42 finds document {tag}, at cosine {cosine:.2f}")
