"""Train on 300 news stories that ship with gensim, then look around."""

from gensim.test.utils import datapath

from gensim_jose import JoSE

path = datapath("lee_background.cor")  # one story a line
model = JoSE(corpus_file=path, tokenizer="words", epochs=20)

print("Similar words")
for word in ("fire", "cricket", "israeli"):
    print(f"  {word}:", ", ".join(near for near, _ in model.wv.most_similar(word, topn=6)))

with open(path, encoding="utf-8") as file:
    stories = file.readlines()
query = "Warne takes wickets as Australia wins the Test"
print(f"\nDocuments similar to {query!r}")
for line, cosine in model.dv.most_similar([model.infer_vector(model.tokenize(query))], topn=3):
    print(f"  {cosine:.2f}  {stories[line][:88]}...")
