"""Sphinx's settings for the manual's site. `make docs` builds it into build/docs, and any broken link fails that."""

import re

import verifier

project, release = "verifier", verifier.__version__
extensions = ["myst_parser"]
myst_heading_anchors = 3
smartquotes = False  # they would turn the two hyphens of a flag into a dash
html_theme, html_title = "furo", f"verifier {release}"
html_show_copyright = html_copy_source = False
# Examples are cut short with `...`, which no lexer takes.
suppress_warnings = ["misc.highlighting_failure"]


def add_navigation(app, page, source):
    """The sidebar follows the lists of index.md, so that no page needs markup that only Sphinx reads."""
    if page != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        pages = re.findall(r"^- \[.*?\]\(([\w/-]+)\.md\)", section, re.MULTILINE)
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""])


def setup(app):
    app.connect("source-read", add_navigation)
