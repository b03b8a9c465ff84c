"""Sphinx's settings for the manual. Its sources start at the project's top, so that links work on GitHub too."""

from pygments.lexers.special import TextLexer
from sphinx.highlighting import lexers

from readerlab import __version__

project = "readerlab"
release = __version__
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4
default_role = "code"
lexers["csv"] = TextLexer()
# scikit-learn adds these methods to every estimator, with links into its own manual.
_ROUTED = ("fit", "score", "predict", "predict_proba", "decision_function")
autodoc_default_options = {"exclude-members": ", ".join(f"set_{method}_request" for method in _ROUTED)}
autodoc_typehints = "none"  # The docstrings give each type in words.
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
strip_signature_backslash = True  # Or else an attribute such as `snr_` loses its underscore.

html_theme = "furo"
html_title = f"readerlab {release}"
html_show_copyright = False
html_show_sourcelink = False
