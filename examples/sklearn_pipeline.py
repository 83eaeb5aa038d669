"""Classify raw text in a pipeline, and tune the vectors with it. Needs the extra `sklearn`."""

import re

from gensim.test.utils import datapath
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from gensim_jose.sklearn import JoSEVectorizer

with open(datapath("lee_background.cor"), encoding="utf-8") as file:
    stories = file.readlines()
# A toy task: does a story mention Afghanistan? The word itself is hidden.
labels = ["Afghan" in story for story in stories]
texts = [re.sub(r"Afghan\w*", "", story) for story in stories]

pipeline = make_pipeline(JoSEVectorizer(random_state=0), KNeighborsClassifier(3))
search = GridSearchCV(pipeline, {"josevectorizer__window": [2, 8]}, scoring="f1", cv=3)
search.fit(texts, labels)
print(f"F1 {search.best_score_:.2f} with {search.best_params_}")
