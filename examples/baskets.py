"""Items in place of words: what goes with a basket, and which items are alike."""

import random

from gensim_jose import JoSE

MEALS = [
    ["pasta", "tomatoes", "basil", "parmesan", "garlic"],
    ["oats", "milk", "bananas", "honey", "yoghurt"],
    ["rice", "tofu", "ginger", "soy sauce", "garlic"],
]
random.seed(0)
baskets = [random.sample(random.choice(MEALS), 3) for _ in range(2000)]

# A huge window pairs every two items of a basket, in any order.
model = JoSE(baskets, window=9_999_999, document_vectors=False, vector_size=16)

for item, chance in model.predict_output_word(["pasta", "garlic"], topn=3):
    print(f"{chance:.0%} {item}")
print(model.wv.most_similar("oats", topn=3))
