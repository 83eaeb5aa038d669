"""Draw the README's two pictures: the topic page, and quality against time. Needs Chromium."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

import common
import quality
from matplotlib.figure import Figure
from PIL import Image

from gensim_jose import Collection
from gensim_jose.topics import TopicModel

FOLDER = Path(__file__).parent.parent / "docs" / "images"
# Each line's colour, and the names of its runs in quality.py.
LINES = {
    "JoSE": ("#c2410c", [*(f"JoSE, {n} epochs" for n in (2, 3, 5)), "JoSE", "JoSE, 20 epochs"]),
    "Doc2Vec, DBOW": ("#1d4ed8", [f"DBOW, {n} epochs" for n in (3, 10, 20)]),
    "Doc2Vec": ("#475569", [f"Doc2Vec, {n} epochs" for n in (3, 10)]),
    "Skip-gram": ("#15803d", [f"Skip-gram, {n} epochs" for n in (2, 5)]),
}


def topic_page(data: Path, cache: Path | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, texts = Path(name), list(common.load(data, "banking77").raw_texts)
        questions = Collection.create(folder / "model", texts, seed=1, workers=1)
        TopicModel(16).fit(questions).to_html(
            folder / "page.html", title="Bank customers' questions"
        )
        flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1200,760"]
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += [f"--user-data-dir={folder / 'profile'}", "--virtual-time-budget=20000"]
        flags += [f"--screenshot={FOLDER / 'topics.png'}"]
        page = (folder / "page.html").as_uri()
        subprocess.run(["chromium", *flags, page], check=True, capture_output=True)
    # The third column quotes the corpus, and is left out.
    Image.open(FOLDER / "topics.png").crop((0, 46, 932, 760)).save(FOLDER / "topics.png")


def chart(data: Path, cache: Path | None) -> None:
    figure = Figure(figsize=(5.4, 4.2), layout="constrained")
    axes = figure.subplots()
    common.print_header("Run", "NMI / F1", "CPU seconds")
    for title, (colour, names) in LINES.items():
        runs = [quality.measure(data, name, "20news", 1, cache) for name in names]
        for name, run in zip(names, runs, strict=True):
            common.print_row(name, common.slashed(run["scores"].values()), f"{run['seconds']:.0f}")
        points = [(run["seconds"], run["scores"]["NMI"]) for run in runs]
        axes.plot(*zip(*points, strict=True), "o-", color=colour, label=title)
    axes.set(xscale="log", xlabel="Training time on one core, in seconds", ylabel="NMI")
    axes.set_title("Clustering 20 Newsgroups, after 2 to 20 epochs")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(frameon=False, loc="lower left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(FOLDER / "quality.png", dpi=130)


def main() -> None:
    pictures = {"page": topic_page, "chart": chart}
    parser = common.parser(__doc__)
    parser.add_argument("--cache", type=Path, help="as for quality.py")
    parser.add_argument("--only", nargs="+", choices=pictures, default=list(pictures))
    options = parser.parse_args()
    common.print_machine()
    for name in options.only:
        pictures[name](options.data, options.cache)


if __name__ == "__main__":
    main()
