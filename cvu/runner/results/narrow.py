"""Markup for what may be wider than a screen. The report and the site share it, and `narrow.css` needs no script."""

from pathlib import Path

from bs4 import BeautifulSoup

STYLE = Path(__file__).with_suffix(".css")


def fit(page: BeautifulSoup) -> BeautifulSoup:
    """Tables and equations get a box that says when it scrolls, and figures a switch to their full size."""
    for wide in page.select("table:not(table *), math[display=block]:not(table *)"):
        wide.wrap(page.new_tag("div", attrs={"class": "sideways"}))
    for figure in page.select("img:not(a *, table *)"):
        figure.wrap(page.new_tag("label", attrs={"class": "sideways zoom"}))
        figure.insert_before(page.new_tag("input", attrs={"type": "checkbox", "aria-label": "Enlarge the figure"}))
    return page
