"""What an author wrote, and whether the numbers bear it out."""

import re

import numpy as np

NUMBER = r"−?\d+(?:\.\d+)?"
AMOUNT = re.compile(
    rf"(?P<bound>about|close to|over|above|at least|under|less than|fewer than|at most|up to|within)? ?"
    rf"(?P<first>{NUMBER})(?:(?: to |–)(?P<second>{NUMBER}))?"
)
# Digits that name something, and measure nothing.
NAMES = re.compile(r"\[[^]]*\]\([^)]*\)|SigLIP 2|SmolVLM-\d+M|(?:[Nn]otebook|Table|layer) \d+")


def fits(amount, values):
    """Whether all the values are as an `AMOUNT` says. A bare number or range has to be right to its last digit."""
    values, bound = np.atleast_1d(np.asarray(values, float)), amount["bound"]
    first, last = (float(text.replace("−", "-")) for text in (amount["first"], amount["second"] or amount["first"]))
    decimals = len(amount["first"].partition(".")[2])
    step = 10.0**-decimals
    if not values.size:
        return False
    match bound:
        case "about" | "close to":  # the mean rounds to it, and no value strays far
            step *= 10 if re.fullmatch(r"\d+0", amount["first"]) else 1
            return abs(values.mean() - first) <= step / 2 and abs(values - first).max() <= min(step, abs(first) / 4)
        case "over" | "above":
            return values.min() > first
        case "at least":
            return values.min() >= first
        case "under" | "less than" | "fewer than":
            return values.max() < first
        case "at most" | "within":
            return abs(values).max() <= first
        case "up to":
            return abs(values.max() - first) <= step / 2
    return max(abs(values.min() - first), abs(values.max() - last)) <= step / 2 + 1e-9


class Prose:
    """Call it with a quotation and its evidence: values for each amount in it, in order, and any truth values."""

    def __init__(self, paragraphs):
        self.paragraphs = [" ".join(paragraph.split()) for paragraph in paragraphs]
        self.quoted, self.faults = [], []

    def __call__(self, quotation, *evidence):
        self.quoted.append(quotation)
        evidence = [np.atleast_1d(each) for each in evidence]
        truths = [each for each in evidence if each.dtype == bool]
        values = [each for each in evidence if each.dtype != bool]
        amounts = list(AMOUNT.finditer(NAMES.sub("", quotation)))
        if not any(quotation in paragraph for paragraph in self.paragraphs):
            self.faults.append(f"Not in the text: {quotation}")
        elif not evidence or len(amounts) != len(values):
            self.faults.append(f"Lacks its evidence: {quotation}")
        elif not all(each.size and each.all() for each in truths) or not all(map(fits, amounts, values)):
            self.faults.append(f"Is not borne out: {quotation} {evidence}")

    def problems(self):
        """What is false, and each number or whole paragraph that no quotation has covered."""
        unchecked = []
        for paragraph in self.paragraphs:
            rest = paragraph
            for quotation in sorted(self.quoted, key=len, reverse=True):
                rest = rest.replace(quotation, "…")
            if rest == paragraph or re.search(r"\d", NAMES.sub("", rest)):
                unchecked.append(f"Not checked: {rest}")
        return self.faults + unchecked
