"""The page of ``topics --html``: one file, with no script and nothing to fetch."""

from __future__ import annotations

import html
import io
import warnings
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.cli.output import plain
from gensim_jose.core import extras
from gensim_jose.topics import Topic

with extras.needs("plot"):
    import matplotlib
    from matplotlib.colors import to_hex
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

_MAPPED_DOCUMENTS = 3000
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 0; color: #1e293b; background: #f8fafc }
main { display: grid; grid-template-columns: 3fr 2fr; gap: 24px; padding: 20px; align-items: start }
figure { position: sticky; top: 20px; margin: 0 }
h1 { font-size: 21px; margin: 0 0 8px; overflow-wrap: anywhere }
svg { width: 100%; height: auto; max-height: 84vh; background: white; border-radius: 8px }
section { background: white; border-left: 6px solid; border-radius: 6px; padding: 10px 14px;
          margin-bottom: 12px; overflow-wrap: anywhere; scroll-margin-top: 20px }
section:target { outline: 2px solid #334155 }
h2 { font-size: 16px; margin: 0 }
p, ul { margin: 4px 0 0; padding: 0; list-style: none }
small, figcaption, li { color: #526176; font-size: 13px; font-weight: normal }
li { margin-top: 4px }
main:has(section:hover) [id^=points] { opacity: .12 }
@media (max-width: 860px) { main { grid-template-columns: 1fr } figure { position: static } }
"""


def _text(value: object) -> str:
    return html.escape(plain(value))


def _colours(count: int) -> list[str]:
    if count > 20:
        return [to_hex(matplotlib.colormaps["turbo"](n * 0.618 % 1)) for n in range(count)]
    return [to_hex(matplotlib.colormaps["tab20"](2 * n % 20 + n // 10)) for n in range(count)]


def _layout(vectors: NDArray[Any], seed: int) -> NDArray[Any]:
    if len(vectors) < 4 or vectors.shape[1] < 3 or not np.ptp(vectors, axis=0).any():
        return np.pad(vectors, ((0, 0), (0, 1)))[:, :2]
    tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), max_iter=500, random_state=seed)
    return tsne.fit_transform(vectors)  # type: ignore[no-any-return]


def _map(
    vectors: NDArray[Any], topics: list[Topic], colours: list[str], seed: int
) -> tuple[str, int]:
    """Return an SVG of a sample of each topic, and the sample's size."""
    random = np.random.default_rng(seed)
    share = _MAPPED_DOCUMENTS / sum(topic.size for topic in topics)
    samples = [
        random.permutation(topic.rows)[: max(int(share * topic.size), 3)] for topic in topics
    ]
    places = _layout(np.asarray(vectors[np.concatenate(samples)]), seed)
    figure = Figure(figsize=(8, 7))
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.96))
    axes.set_axis_off()
    parts = np.split(places, np.cumsum([len(sample) for sample in samples])[:-1])
    for number, (topic, points, colour) in enumerate(zip(topics, parts, colours, strict=True), 1):
        size = 9 if len(places) > 500 else 30
        axes.scatter(
            points[:, 0], points[:, 1], s=size, color=colour, linewidths=0, gid=f"points-{number}"
        )
        x, y = np.median(points, axis=0)
        axes.text(
            x, y, f"{number} {plain(topic.words[0][0])[:20]}",
            url=f"#topic-{number}", parse_math=False, size=9, ha="center", va="center",
            bbox={"boxstyle": "round", "facecolor": "white", "edgecolor": colour, "alpha": 0.88},
        )  # fmt: skip
    svg = io.StringIO()
    # The browser draws the text, so it does not matter which scripts matplotlib's font lacks.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "jose", "text.usetex": False}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    markup = svg.getvalue().replace(' target="_blank"', "")
    return markup[markup.index("<svg") :], len(places)


def _card(topic: dict[str, Any], colour: str) -> str:
    words = ", ".join(f"<bdi>{_text(item['word'])}</bdi>" for item in topic["words"])
    documents = "".join(
        f"<li><b>{_text(item['id'])}</b> <bdi>{_text(item['preview'])}</bdi></li>"
        for item in topic["documents"]
    )
    return (
        f'<section id="topic-{topic["topic"]}" style="border-color: {colour}">'
        f"<h2>Topic {topic['topic']} <small>{topic['size']:,} documents, "
        f"tightness {topic['tightness']:.2f}</small></h2>"
        f"<p>{words}</p><ul>{documents}</ul></section>"
    )


def page(
    name: str,
    vectors: NDArray[Any],
    topics: list[Topic],
    described: list[dict[str, Any]],
    seed: int,
) -> str:
    colours = _colours(len(topics))
    svg, shown = _map(vectors, topics, colours, seed)
    title = f"{len(topics)} topics of {_text(PurePath(name).name)}"
    highlights = "".join(
        f"main:has(#topic-{n}:hover) #points-{n} {{ opacity: 1 }}\n"
        for n in range(1, len(topics) + 1)
    )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{_STYLE}{highlights}</style>
<main>
<figure><h1>{title}</h1>{svg}
<figcaption>{shown:,} of {sum(topic.size for topic in topics):,} documents, placed by t-SNE: near
points are alike, and long distances mean little. Point at a topic to pick out its documents.
</figcaption></figure>
<div>{"".join(map(_card, described, colours))}</div>
</main>
</html>
"""
