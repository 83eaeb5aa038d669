"""Distinct colours for any number of topics."""

from __future__ import annotations

import colorsys

_HUE_STEP = 0.618034  # steps of this share of the colour wheel spread the hues evenly


def colours(count: int) -> list[str]:
    """Return `count` hex colours. Consecutive colours differ in both hue and lightness."""
    shades = (
        colorsys.hls_to_rgb((0.58 + n * _HUE_STEP) % 1, (0.45, 0.6, 0.33)[n % 3], 0.68)
        for n in range(count)
    )
    return ["#" + "".join(f"{round(255 * part):02x}" for part in shade) for shade in shades]
