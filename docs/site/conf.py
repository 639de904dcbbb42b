"""Sphinx settings for `make site`. The pages are the repository's own files, so their links work here as on GitHub."""

import sys
from pathlib import Path

from cvu.runner.results import narrow

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "Conditional visual evidence utility"
author = copyright = ""
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "notebooks/*.ipynb", "docs/*.md", "docs/site/*.rst", "data/*/*.md"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx_copybutton"]
extensions += ["book.pages", "book.reference", "book.downloads", "book.search", "book.game"]

nb_execution_mode = "off"
nb_code_prompt_show, nb_code_prompt_hide = "Show the code", "Hide the code"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
html_math_renderer = "mathml"  # MathJax would come from the network

default_role = "literal"  # docstrings put code in single backticks
autodoc_typehints = "none"
autodoc_preserve_defaults = True  # a default's name, and not its repr

copybutton_selector = "div:not(.output) > div.highlight pre"
copybutton_prompt_text, copybutton_prompt_is_regexp = r">>> |\.\.\. ", True

html_theme = "sphinx_book_theme"
html_theme_options = {
    "use_fullscreen_button": False,
    "back_to_top_button": False,  # on a phone it floats over the page, and takes the taps of what lies under it
    "home_page_in_toc": True,
    "footer_content_items": ["extra-footer.html"],
    "navbar_persistent": [],  # or a second header takes the clicks of a phone's menu buttons
    "search_bar_text": "Search the book",
}
html_context = {"default_mode": "auto"}
html_static_path = ["static", str(narrow.STYLE)]
html_css_files = [narrow.STYLE.name, "study.css"]
html_js_files = ["study.js"]
html_scaled_image_link = False  # a figure is enlarged in its place
