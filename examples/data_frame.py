"""From a data frame to each text's neighbours. Needs pandas."""

from pathlib import Path

import pandas as pd
from gensim.test.utils import datapath

from gensim_jose import JoSE, TableCorpus

stories = Path(datapath("lee_background.cor")).read_text("utf-8").splitlines()
frame = pd.DataFrame({"body": stories})
frame["key"] = [f"story-{number:03}" for number in frame.index]
frame["date"] = pd.date_range("2001-12-01", periods=len(frame), freq="2h").date  # made up
frame["lead"] = frame["body"].str[:90]

model = JoSE(TableCorpus(frame, text="body", id="key", keep=["date", "lead"]), subwords=True)

print(pd.DataFrame(model.records(model.dv.most_similar("story-000", topn=3))).to_string())
(query,) = model.infer_vectors(["Firefightrs battle bushfirs"])  # the typos count too
print(pd.DataFrame(model.records(model.dv.most_similar([query], topn=3))).to_string())
