"""Find topics, and plot them to clusters.png. Needs the extra `plot`."""

from gensim.test.utils import datapath
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from gensim_jose import JoSE
from gensim_jose.topics import find_topics

model = JoSE(corpus_file=datapath("lee_background.cor"), tokenizer="words", epochs=20)
places = TSNE(random_state=0).fit_transform(model.dv.vectors)

figure = Figure(figsize=(9, 6), layout="constrained")
axes = figure.subplots()
axes.set_axis_off()
for topic in find_topics(model, 8, n_words=4):
    words = " ".join(word for word, _ in topic.words)
    print(f"{topic.size:3} stories: {words}")
    axes.scatter(*places[topic.rows].T, s=14, label=words)
figure.legend(loc="outside right")
figure.savefig("clusters.png")
