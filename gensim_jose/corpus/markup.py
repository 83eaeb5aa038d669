"""Removes HTML tags from a text, and decodes its entities."""

from __future__ import annotations

import html
import html.entities
import re

# Only these names count as tags, so that "vector<int>" and "<jo@example.com>" keep their words.
_ELEMENTS = (
    "a abbr address area article aside audio b base bdi bdo big blockquote body br button canvas "
    "caption center cite code col colgroup dd del details dfn div dl dt em embed fieldset "
    "figcaption figure font footer form h[1-6] head header hr html i iframe img input ins kbd "
    "label legend li link main mark meta nav noscript o:p ol optgroup option p picture pre q s "
    "samp script section select small source span strike strong style sub summary sup table tbody "
    "td textarea tfoot th thead title tr tt u ul var video wbr"
)
_ATTRIBUTE = r"""\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+)"""
MARKUP = (
    r"(?i)<(?:!--(?:[^<]|<(?!!--))*?--"
    r"|style\b[^<>]*>[^<]*</style\s*"
    r"|script\b[^<>]*>(?:[^<]|<(?!/?script))*</script\s*"
    r"|(?:!doctype|\?xml)\s[^<>]*"
    rf"|/?(?:{_ELEMENTS.replace(' ', '|')})(?:{_ATTRIBUTE}(?:{_ATTRIBUTE}|\s+[\w-]+)*)?\s*/?)>"
)
ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
# These tags may be inside a word, as in "un<b>able</b>", so they leave no space.
_FONT_STYLE = re.compile("(?i)</?(?:b|em|i|mark|strong|u|wbr)>")
_MARKUP, _ENTITY = re.compile(MARKUP), re.compile(ENTITY)


def _decode_entity(entity: re.Match[str]) -> str:
    """Decode an entity, or return it unchanged if its name is unknown.

    ``html.unescape`` alone would decode a known prefix of an unknown name, as in "&notes;".
    """
    is_known = entity[0][1] == "#" or entity[0][1:] in html.entities.html5
    return html.unescape(entity[0]) if is_known else entity[0]


def without_markup(text: str) -> str:
    """Replace HTML tags with spaces, and decode entities.

    This takes two rounds, because exports often escape their HTML, as in ``&lt;p&gt;``.
    """
    for _ in range(2):
        if "<" in text:
            text = _MARKUP.sub(" ", _FONT_STYLE.sub("", text))
        if "&" not in text:
            break
        text = _ENTITY.sub(_decode_entity, text)
    return text
