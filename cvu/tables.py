"""Turn a tidy table into one that people read, as text, HTML or LaTeX."""

import html
from collections.abc import Sequence

import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_integer_dtype

from cvu.columns import decimals, heading, interval_columns, number

FOLD_ABOVE = 26  # rows
_UNIT_DECIMALS = {"count": 0, "%": 1, "pp": 1, "nats": 3, "nats × steps": 3}


def readable(table: pd.DataFrame, across: str | Sequence[str] = (), values: str | Sequence[str] = ()) -> pd.DataFrame:
    """Rounded strings, each estimate joined to its interval, under plain headings.

    `values` keeps only those measures. `across` spreads the levels of its columns sideways, for one measure.
    """
    across, values = as_columns(across), as_columns(values)
    columns = list(table)
    ends = {column: pair for column in columns if (pair := interval_columns(columns, column))}
    text = pd.DataFrame(
        {
            column: _cells(table, column, ends.get(column))
            for column in columns
            if not any(column in pair for pair in ends.values())
        }
    )
    if values:
        # In a tidy table the labels come first. They end where the first measure begins.
        start = min(
            list(text).index(c)
            for c in text
            if c in values
            or c in ends
            or (is_float_dtype(table[c]) and c not in ("epsilon", "temperature", "price", "noise"))
        )
        text = text[[*list(text)[:start], *values]]
    if not across:
        return text.rename(
            columns=lambda c: (
                heading(c) if pd.api.types.is_numeric_dtype(table[c]) or c == "template" else c.replace("_", " ")
            )
        )
    rows = [column for column in text if column not in (*across, *values)]
    side = text[across].agg(", ".join, axis=1)
    wide = text.set_index([*rows, side])[values[0]].unstack()
    wide = wide.reindex(index=text[rows].drop_duplicates().set_index(rows).index, columns=side.unique())
    wide = wide.fillna("").rename_axis(index=[name.replace("_", " ") for name in rows], columns=None)
    return wide.reset_index(allow_duplicates=True)


def beside_paper(comparison: pd.DataFrame) -> pd.DataFrame:
    """The paper's numbers and ours, each row rounded for its own unit."""

    def cells(column: str) -> list[str]:
        rows = comparison[[column, f"{column}_low", f"{column}_high", "unit"]].itertuples(index=False)
        return [
            "not run" if pd.isna(value) else with_interval(value, low, high, _UNIT_DECIMALS[unit])
            for value, low, high, unit in rows
        ]

    return comparison[["source", "quantity", "unit", "backbone", "mode"]].assign(
        paper=cells("paper"), ours=cells("ours")
    )


def as_columns(columns: str | Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _cells(table: pd.DataFrame, column: str, ends: tuple[str, str] | None) -> pd.Series:
    cells = table[column]
    if is_bool_dtype(cells):
        return cells.map({True: "yes", False: "no"})
    if is_integer_dtype(cells):
        return cells.map("{:,}".format)
    if not is_float_dtype(cells):
        return cells.astype(str)
    digits = decimals(column)
    if ends is None:
        return cells.map(lambda value: number(value, digits))
    return pd.Series(
        [with_interval(*row, digits) for row in zip(cells, table[ends[0]], table[ends[1]])], table.index, str
    )


def with_interval(value: float, low: float, high: float, digits: int) -> str:
    return number(value, digits) + ("" if pd.isna(low) else f" [{number(low, digits)}, {number(high, digits)}]")


def to_text(text: pd.DataFrame, caption: str) -> str:
    """Every cell, which pandas' own repr would not promise. nbval compares this."""
    return "\n".join([caption, *(" | ".join(row) for row in all_rows(text))])


def all_rows(text: pd.DataFrame) -> list[list[str]]:
    return [[str(cell) for cell in row] for row in [list(text), *text.to_numpy()]]


def numeric_columns(text: pd.DataFrame) -> list[bool]:
    return [column.str.fullmatch(r"[−\d.,\[\] ]*|n/a|not run").all() for _, column in text.items()]


def to_html(text: pd.DataFrame, caption: str, fold: bool = False) -> str:
    align = ["" if numeric else ' style="text-align:left"' for numeric in numeric_columns(text)]

    def line(row: list[str], tag: str) -> str:
        cells = (
            html.escape(cell).replace(" [", "\u00a0[").replace(", ", ",\u00a0" if not a else ", ")
            for cell, a in zip(row, align)
        )
        return "<tr>" + "".join(f"<{tag}{a}>{cell}</{tag}>" for cell, a in zip(cells, align)) + "</tr>"

    header, *rows = all_rows(text)
    body = "\n".join(line(row, "td") for row in rows)
    table = f"<table>\n<thead>{line(header, 'th')}</thead>\n<tbody>\n{body}\n</tbody></table>"
    if fold or len(rows) > FOLD_ABOVE:
        return plain_html(f"<details><summary>{html.escape(caption)} ({len(rows)} rows)</summary>\n{table}</details>")
    return plain_html(f"<p><i>{html.escape(caption)}</i></p>\n{table}")


def plain_html(markup: str) -> str:
    """Keep MathJax from reading a dollar sign in a user's text as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
