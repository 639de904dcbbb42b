"""TeX as MathML, which a browser typesets with no script and no network."""

import html
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element


def to_mathml(tex: str, *, is_block: bool) -> str:
    tex = tex.replace("{aligned}", "{align*}").replace("{align}", "{align*}")  # all its versions know the last
    root = convert_to_element(tex, display="block" if is_block else "inline")
    for element in root.iter():  # it holds symbols as entities, and its own serialiser would let markup through
        element.text = html.unescape(element.text or "")
        if element.tag == "mi" and len(element.text) > 1:  # or "log p" would read "logp"
            element.set("style", "padding-right: .17em")
    return tostring(root, encoding="unicode")
