"""What a notebook calls: start a run, and show tables, figures and computed sentences.

Every output carries complete plain text for nbval. Under `cvu run`, tables and figures are saved as well.
"""

import base64
import html
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from cvu import tables
from cvu.analysis import validity
from cvu.experiment import Experiment
from cvu.files import OUTPUT_VARIABLE, write_atomically
from cvu.latex import to_latex
from cvu.parameters import Parameters
from cvu.prose import listed
from cvu.spreadsheets import to_csv

DPI = 150


def start(*values: Any) -> Experiment:
    """Load the experiment from the parameter cell's values, in order, and put its cautions before any result."""
    parameters = Parameters.of(**dict(zip(Parameters.model_fields, values)))
    run = Experiment.load(parameters)
    for text in validity.cautions(run):
        caution(text, role="run-caution")
    if run.template != parameters.template:
        caution(
            f"Not every backbone covers {parameters.template}, so {run.template} is the primary wording.",
            role="run-caution",
        )
    say(
        f"{listed(run.scores)}; wording {run.template}; margin ε = {run.epsilon:g}. "
        f"The main study has {len(run.scenes):,} scenes of {run.study.candidates} objects. "
        f"Brackets and bars are 95% intervals from {parameters.n_boot:,} resamples of scenes.",
        lead="This run:",
    )
    return run


def announce(run: Experiment, design: str, *, validity_too: bool = True) -> None:
    """Say what was not run on a further design, and whose results on it cannot be trusted."""
    for reason in run.not_run:
        not_run(f"{design}. {reason}")
    for backbone, views in validity.failed_views(run).items() if run and validity_too else ():
        caution(
            f"{design}: {backbone} fails the validity check ({'; '.join(views)}), "
            "so its results there cannot be interpreted."
        )


def say(text: str, *, lead: str = "", role: str = "", style: str = "") -> None:
    """A sentence, as plain text whatever names it quotes."""
    bold = f"<b>{html.escape(lead)}</b> " if lead else ""
    markup = tables.plain_html(f'<p style="{style}">{bold}{html.escape(text)}</p>')
    display(
        {"text/html": markup, "text/plain": f"{lead} {text}".strip()}, metadata={"cvu": role} if role else {}, raw=True
    )


def conclude(lead: str, text: str) -> None:
    """A finding. The report's summary collects these."""
    say(text, lead=lead, role="finding")


def caution(text: str, *, role: str = "finding") -> None:
    say(text, lead="Caution.", role=role, style="border-left:4px solid #d55e00;padding-left:.7em")


def not_run(text: str) -> None:
    say(text, lead="Not run:", role="finding", style="border-left:4px solid #999;padding-left:.7em")


def show(
    table: pd.DataFrame,
    name: str,
    caption: str,
    *,
    across: str | Sequence[str] = (),
    values: str | Sequence[str] = (),
    fold: bool = False,
    text: pd.DataFrame | None = None,
) -> None:
    """Show a table rounded, or as `text` if that is given. The saved CSV is tidy and unrounded."""
    if table.empty:
        return
    text = tables.readable(table, across, values) if text is None else text
    display({"text/html": tables.to_html(text, caption, fold), "text/plain": tables.to_text(text, caption)}, raw=True)
    if folder := os.environ.get(OUTPUT_VARIABLE):
        write_atomically(Path(folder, "tables", f"{name}.csv"), to_csv(table))
        write_atomically(Path(folder, "tables", f"{name}.tex"), to_latex(text, caption).encode())


def show_figure(figure: Figure, name: str, caption: str) -> None:
    png = _render(figure, "png", {"Software": None})
    size = {"width": round(figure.get_figwidth() * 96)}
    display(
        {"image/png": base64.b64encode(png).decode(), "text/plain": caption}, metadata={"image/png": size}, raw=True
    )
    say(caption, style="font-style:italic")
    if folder := os.environ.get(OUTPUT_VARIABLE):
        figure.set_layout_engine("none")  # already laid out
        write_atomically(Path(folder, "figures", f"{name}.png"), png)
        write_atomically(Path(folder, "figures", f"{name}.pdf"), _render(figure, "pdf", {"CreationDate": None}))


def _render(figure: Figure, kind: str, metadata: dict[str, None]) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=DPI, metadata=metadata)
    return buffer.getvalue()
