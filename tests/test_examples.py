import json
import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
PRINTS = {
    "quickstart": "fire: .*(firefighters|blaze|fires|flames)",
    "switch_from_doc2vec": "finds document 42",
    "baskets": r"(?s)\d+% (tomatoes|basil|parmesan).*(milk|bananas|honey|yoghurt)",
    "streaming": "300 documents",
    "clustering": "stories: .*(palestinian|israel|hamas|arafat)",
    "data_frame": r"(?s)date.*2001-12-.*(fire|blaze)",
    "sklearn_pipeline": r"F1 0\.[6-9]",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(PRINTS[script.stem], capsys.readouterr().out)


def test_the_monthly_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for cell in json.loads((EXAMPLES / "monthly.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert len(names["topics"].to_frame()) == 300
    assert "fire" in names["found"]["text"].iloc[0]
    assert (tmp_path / "topics.html").exists()
