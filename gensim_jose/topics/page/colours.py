"""Colours that tell topics apart."""

from __future__ import annotations

import colorsys

_GOLDEN_TURN = 0.618034


def colours(count: int) -> list[str]:
    """Each hue is far from those just before it, and the lightness takes turns."""
    shades = (
        colorsys.hls_to_rgb((0.58 + n * _GOLDEN_TURN) % 1, (0.45, 0.6, 0.33)[n % 3], 0.68)
        for n in range(count)
    )
    return ["#" + "".join(f"{round(255 * part):02x}" for part in shade) for shade in shades]
