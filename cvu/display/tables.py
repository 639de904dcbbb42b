"""Turn a tidy table into one that people read, as text, HTML or LaTeX."""

import html
from collections.abc import Sequence
from itertools import takewhile

import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_integer_dtype, is_numeric_dtype

from cvu._io.errors import InputError, unknown
from cvu.display.columns import NATS, Unit, decimals, heading, interval_columns, is_measure, label, number
from cvu.display.marks import has_mark

FOLD_ABOVE = 21  # rows
_UNIT_DECIMALS = {"count": 0, "%": 1, "pp": 1, "nats": 3, "nats × steps": 3}


def flat(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Plain columns with text for names. An index becomes columns too, unless it only numbers the rows."""
    table = pd.DataFrame(table)
    table = table.set_axis([", ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in table], axis=1)
    only_numbers = is_integer_dtype(table.index) and (table.index.name is None or len(table) == 1)
    return table.reset_index(drop=only_numbers or set(table.index.names) <= set(table))


def readable(
    table: pd.DataFrame, across: str | Sequence[str] = (), values: str | Sequence[str] = (), unit: Unit = NATS
) -> pd.DataFrame:
    """Rounded strings, each estimate joined to its interval, under plain headings.

    `across` spreads the levels of its columns sideways. `values` chooses among the measures, which are the columns
    that have an interval or that `columns` lists. No other column is ever left out.
    """
    table, across, values = flat(table), as_columns(across), as_columns(values)
    table = table.drop(columns="valid") if has_mark(table) else table  # the cautions and the caption say it
    ends = {column: pair for column in table if (pair := interval_columns(list(table), column))}
    columns = [column for column in table if not any(column in pair for pair in ends.values())]
    require_columns(table[columns], across, values)

    labels = _labels(table, [c for c in columns if c not in (*across, *values, *ends)], across)
    others = [column for column in columns if column not in (*labels, *across, *values)]
    if values:
        others = [column for column in others if column not in ends and not is_measure(column)]
    measures = others + values
    text = pd.DataFrame({c: _cells(table, c, ends.get(c), c not in measures, unit) for c in columns})
    headings = {c: heading(c, unit) if is_numeric_dtype(table[c]) else label(c) for c in columns}
    if not across:
        kept = [column for column in columns if column in labels + measures and column not in values]
        return text[kept + values].rename(columns=headings)

    if not measures or table.duplicated(labels + across).any():
        raise InputError(f"To spread across {', '.join(across)}, each cell needs one row and a measure. Set `values`.")
    row = table.groupby(labels, sort=False, dropna=False).ngroup() if labels else pd.Series(0, table.index)
    prefixes = {measure: f"{headings[measure]}, " if len(measures) > 1 else "" for measure in measures}
    return _spread(text, row, labels, across, prefixes)


def _spread(
    text: pd.DataFrame, row: pd.Series, labels: list[str], across: list[str], prefixes: dict[str, str]
) -> pd.DataFrame:
    """After the labels, a column for each measure and each level of `across`, headed with that measure's prefix."""
    side = text[across].agg(", ".join, axis=1)
    parts = [text[labels].groupby(row).first().rename(columns=label)]
    for measure, prefix in prefixes.items():
        parts.append(text.set_index([row, side])[measure].unstack(fill_value="")[side.unique()].add_prefix(prefix))
    return pd.concat(parts, axis=1)


def _labels(table: pd.DataFrame, candidates: list[str], across: list[str]) -> list[str]:
    """The columns that name a row: those before the first float, and later ones that the data shows to be labels."""

    def distinct(*columns: str) -> int:
        return len(table[list(columns)].astype(str).drop_duplicates()) if columns else 1

    leading = list(takewhile(lambda column: not is_float_dtype(table[column]), table))
    labels = [column for column in candidates if column in leading]
    for column in sorted(candidates[len(labels) :], key=lambda column: (is_measure(column), distinct(column))):
        tells_rows_apart = distinct(*labels, *across, column) > distinct(*labels, *across)
        follows_the_labels = across and not is_measure(column) and distinct(*labels, column) == distinct(*labels)
        if tells_rows_apart or follows_the_labels:
            labels.append(column)
    return [column for column in candidates if column in labels]


def beside_paper(comparison: pd.DataFrame) -> pd.DataFrame:
    """The paper's numbers and ours, each row rounded for its own unit."""

    def cells(column: str) -> list[str]:
        rows = comparison[[column, f"{column}_low", f"{column}_high", "unit"]].itertuples(index=False)
        return [
            "not run" if pd.isna(value) else with_interval(value, low, high, _UNIT_DECIMALS[unit])
            for value, low, high, unit in rows
        ]

    labels = comparison[["source", "quantity", "unit", "backbone", "mode"]]
    return labels.assign(**{"the paper": cells("paper"), "this run": cells("ours")})


def as_columns(columns: str | Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def require_columns(table: pd.DataFrame, *wanted: str | Sequence[str]) -> None:
    if missing := [name for columns in wanted for name in as_columns(columns) if name not in table]:
        raise unknown("column", missing[0], [str(column) for column in table])


def _cells(table: pd.DataFrame, column: str, ends: tuple[str, str] | None, is_label: bool, unit: Unit) -> pd.Series:
    cells = table[column]
    if is_bool_dtype(cells):
        return cells.map({True: "yes", False: "no"})
    if is_integer_dtype(cells):
        return cells.map("{:,}".format)
    if not is_float_dtype(cells):
        return cells.astype(str).fillna("n/a")
    digits = decimals(column, unit)
    if ends:
        rows = zip(cells, table[ends[0]], table[ends[1]])
        return pd.Series([with_interval(*row, digits) for row in rows], table.index, str)

    rounded = cells.map(lambda value: number(value, digits))
    has_few_digits = cells.map("{:.4g}".format).astype(float).equals(cells)
    is_setting = not is_measure(column) and has_few_digits and not cells.equals(cells.round(digits))  # such as 0.001
    would_merge_labels = is_label and rounded.nunique() < cells.nunique()
    if is_setting or would_merge_labels:
        return cells.map("{:.10g}".format).str.replace("-", "−")
    return rounded


def with_interval(value: float, low: float, high: float, digits: int) -> str:
    """An interval of no width is left out: it belongs to a constant, and would only look like certainty."""
    start, end = number(low, digits), number(high, digits)
    return number(value, digits) + ("" if pd.isna(low) or start == end else f" [{start}, {end}]")


def to_text(text: pd.DataFrame, caption: str) -> str:
    """Every cell, which pandas' own repr would not promise. nbval compares this."""
    return "\n".join([caption, *(" | ".join(row) for row in all_rows(text))])


def all_rows(text: pd.DataFrame) -> list[list[str]]:
    """The headings, and then each row."""
    return [[str(cell) for cell in row] for row in [list(text), *text.to_numpy()]]


def numeric_columns(text: pd.DataFrame) -> list[bool]:
    return [column.str.fullmatch(r"(?:[−\d.,\[\] ]|e[−+]\d)*|n/a|not run").all() for _, column in text.items()]


def to_html(text: pd.DataFrame, caption: str, fold: bool = False) -> str:
    are_numeric = numeric_columns(text)

    def line(row: list[str], tag: str) -> str:
        cells = [_html_cell(cell, tag, is_numeric) for cell, is_numeric in zip(row, are_numeric)]
        return f"<tr>{''.join(cells)}</tr>"

    header, *rows = all_rows(text)
    body = "\n".join(line(row, "td") for row in rows)
    table = f"<table>\n<thead>{line(header, 'th')}</thead>\n<tbody>\n{body}\n</tbody></table>"
    if fold or len(rows) > FOLD_ABOVE:
        size = "1 row" if len(rows) == 1 else f"{len(rows)} rows"
        return plain_html(f"<details><summary>{html.escape(caption)} ({size})</summary>\n{table}</details>")
    return plain_html(f"<p><i>{html.escape(caption)}</i></p>\n{table}")


def _html_cell(text: str, tag: str, is_numeric: bool) -> str:
    """Where room is short, an interval may go under its estimate, but it stays on one line."""
    text = html.escape(text)
    if not is_numeric:
        return f'<{tag} style="text-align:left">{text}</{tag}>'
    text = text.replace(", ", ",\u00a0")
    return f"<{tag}>{text}</{tag}>"


def plain_html(markup: str) -> str:
    """Keep MathJax from reading a dollar sign in a user's text as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
