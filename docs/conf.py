"""The manual as a site. Its root is the checkout's, since pages link to papers and sources."""

import sys
from pathlib import Path

from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

project = "Parasol"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "papers/**.md"]
exclude_patterns = ["build", ".*", "**/.ipynb_checkpoints"]
default_role = "code"
myst_heading_anchors = 4
nb_execution_in_temp = True
nb_execution_timeout = 1800
nb_execution_raise_on_error = True
napoleon_use_ivar = True
# The papers' reports are reached through links alone.
suppress_warnings = ["toc.not_included"]
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "inherited-members": "str,int,tuple,BaseException,Enum,object",
}
autodoc_member_order = "bysource"
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_title = "Parasol"
html_show_copyright = False
# A browser refuses to fetch those for a site that is opened from the disk.
html_show_search_summary = False


def write_front_page(app: Sphinx, _error: Exception | None) -> None:
    redirect = f'<meta http-equiv="refresh" content="0; url={root_doc}.html">'
    Path(app.outdir, "index.html").write_text(f"<!doctype html><title>Parasol</title>{redirect}")


def setup(app: Sphinx) -> None:
    app.connect("build-finished", write_front_page)
