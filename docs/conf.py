"""Sphinx's settings. ``scripts/docs`` builds the site."""

from typing import Any

from gensim_jose import __version__

project = html_title = "gensim-jose"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxarg.ext"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
autodoc_inherit_docstrings = False
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False


def setup(app: Any) -> None:
    """Leave out the methods such as ``set_fit_request``, which scikit-learn generates."""
    app.connect("autodoc-skip-member", lambda *given: given[2].endswith("_request") or None)
