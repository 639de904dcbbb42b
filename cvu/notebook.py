"""What a notebook calls: start a run, and show tables, figures and answers.

Every output carries its numbers as plain text for nbval. Under `cvu run`, or with `CVU_OUTPUT` set, tables and figures
are saved as well.
"""

import base64
import html
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd
from IPython import get_ipython
from IPython.display import display
from matplotlib import rc_context
from matplotlib.figure import Figure

from cvu import recorder
from cvu._io.cells import to_csv
from cvu._kernel import skipping
from cvu.analysis import validity
from cvu.backbones.names import SYNTHETIC, Backbone
from cvu.display import figures, marks, tables
from cvu.display.answers import DISTINCT_LABELS, Answer, Verdict
from cvu.display.columns import NATS, Unit
from cvu.display.latex import to_latex
from cvu.display.prose import listed
from cvu.experiment import Experiment
from cvu.extra_backbone import is_asked_for, one_backbone, with_only
from cvu.parameters import Parameters
from cvu.study import Study

DPI = 150
T = TypeVar("T")


def start(
    backbones: Any = None,
    study: str | Path | Mapping[str, Any] | Study | None = None,
    epsilon: float | None = None,
    template: str | None = None,
    n_boot: int | None = None,
    device: str | None = None,
    precision: str | None = None,
    batch_size: int | None = None,
    *,
    seed: int | None = None,
    wordings: str | Sequence[str] | None = None,
    base: str | Path | None = None,
) -> Experiment:
    """Load a study with its scores, and show any cautions about the models. None means a parameter's default.

    A model that has not scored the study's pictures yet does so now. `backbones` is one backbone, a list, or a mapping
    from labels to backbones. Each is a name, as for `cvu run`, or a function `score(pictures, texts)` that returns
    `logit[picture, text]`. `study` is the path of a study file, or a mapping of its keys.

    >>> from cvu import start
    >>> run = start(backbones="siglip", study={"scenes_per_regime": 10}, seed=7)
    This run: siglip (google/siglip-base-patch16-224). The main study has 40 scenes of 25 objects, from seed 7.
    In the main study, queries read like ...
    """
    parameters = Parameters.among(locals())
    run = Experiment.load(parameters)
    for text in validity.cautions(run):
        caution(text, role="run-caution")
    if run.template != parameters.template:
        text = f"Not every backbone covers {parameters.template}, so {run.template} is the primary wording."
        caution(text, role="run-caution")
    seeded = "" if parameters.seed is None else f", from seed {parameters.seed}"
    models = listed(_introduced(scorer.backbone) for scorer in run.scorers)
    size = f"The main study has {len(run.scenes):,} scenes of {run.study.candidates} objects{seeded}."
    is_synthetic = any(name.endswith(SYNTHETIC) for name in run.scores)
    describe_run(
        f"{models}. {size}" + (" A synthetic model is a formula that sees no picture." if is_synthetic else "")
    )
    query = run.stimuli.query_text(run.scenes[:1], run.template)[0]
    say(
        f"In the main study, queries read like “{query}” (wording {run.template}). "
        f"The margin is ε = {run.epsilon:g}. "
        f"Brackets and bars are 95% intervals from {parameters.n_boot:,} resamples of scenes. "
        "“Clearly” means that the interval excludes zero."
    )
    return run


def _introduced(backbone: Backbone) -> str:
    """A preset's name is short for a checkpoint. Any other source may be a private path."""
    return f"{backbone.name} ({backbone.source})" if backbone.preset else backbone.name


def describe_run(text: str) -> None:
    """Say which models ran, and on what. The report opens with this."""
    say(text, lead="This run:", role="run")


def parameters_in(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Pick out the variables that are keywords of `start`.

    A notebook passes on its parameter cell with `start(**parameters_in(globals()))`.

    >>> from cvu import parameters_in
    >>> parameters_in({"epsilon": 0.1, "my_own": 3})
    {'epsilon': 0.1}
    """
    return {name: variables[name] for name in Parameters.model_fields if name in variables}


def announce(run: Experiment, design: str, *, validity_too: bool = True) -> None:
    """Say what was not run on a further design, and whose results on it cannot be trusted."""
    for reason in run.not_run:
        not_run(f"{design}. {reason}")
    failed = validity.failed_views(run) if run and validity_too else {}
    for backbone, reason in failed.items():
        caution(f"{design}: {backbone} fails the validity check ({reason}), so it gets no verdict there.")


def needs(wanted: T, what: str = "") -> T:
    """Let a notebook skip what it cannot run.

    `wanted` is a further design, a table or a condition. It is returned as it is, unless it is empty or false. The
    notebook then skips each later cell that uses the result, or anything that a skipped cell would have made. So assign
    the result at the end of a cell, and write the others as if all were well. `what` is the design's name, or else the
    reason, to show after "Not run". Leave it out if the reason has been given already.

    >>> from cvu import start
    >>> from cvu.notebook import needs
    >>> run = start(backbones="siglip")
    This run: ...
    >>> others = needs(list(run.scores)[1:], "A comparison needs two backbones.")
    Not run: A comparison needs two backbones.
    """
    is_there = not wanted.empty if hasattr(wanted, "empty") else bool(wanted)
    if what and isinstance(wanted, Experiment):
        announce(wanted, what)
    elif what and not is_there:
        not_run(what)
    skipping.watch_cells(lambda name: say(f"Skipped, since “{name}” was not computed.", style="color:#777"))
    return wanted if is_there else cast(T, skipping.NotRun())


def include(run: Experiment, backbone: Any) -> Experiment:
    """Run the same study on one other backbone, after any cautions about it.

    If that backbone has no scores, the result is false.

    >>> from cvu import start
    >>> from cvu.notebook import include
    >>> list(include(start(), "synthetic:ideal").scores)
    This run: ...
    ['ideal (synthetic)']
    """
    model = with_only(run, one_backbone(backbone), may_score=is_asked_for(backbone))
    for reason in model.not_run:
        not_run(reason)
    if model and not model.scores.keys() & run.scores:
        for text in validity.cautions(model):
            caution(text)
    return model


def say(text: str, *, lead: str = "", role: str = "", style: str = "") -> None:
    """Show a computed sentence, as plain text whatever names it quotes.

    `lead` goes first, in bold, and `style` is CSS. A `role` marks it for the report, as `conclude` does.

    >>> from cvu import say
    >>> say(f"There are {4 * 200} scenes.")
    There are 800 scenes.
    """
    bold = f"<b>{html.escape(lead)}</b> " if lead else ""
    markup = tables.plain_html(f'<p style="{style}">{bold}{html.escape(text)}</p>')
    _display({"text/html": markup, "text/plain": f"{lead} {text}".strip()}, {"cvu": role} if role else {})


def conclude(lead: str, text: str) -> None:
    """Show a finding, led by a few words in bold. The report's summary collects these.

    >>> from cvu import conclude
    >>> conclude("It pays.", "My policy gains 0.5 nats.")
    It pays. My policy gains 0.5 nats.
    """
    say(text, lead=lead, role="finding")


def ask(question: str, verdict: Verdict, numbers: Mapping[str, str]) -> None:
    """Show a chapter's question with this run's answer. The report's summary collects these too.

    >>> from cvu.display.answers import counted
    >>> ask("Does it pay?", counted([True, True], ["mine", "mine"]), {"Gain": "0.5 nats"})
    Does it pay?
    This run, with mine: Yes, in 2 of 2 tests.
    - Gain: 0.5 nats
    """
    answer = Answer(question, verdict, numbers)
    _display({"text/html": tables.plain_html(answer.to_html()), "text/plain": answer.to_text()}, {"cvu": "answer"})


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
    unit: Unit = NATS,
) -> None:
    """Show a tidy table rounded, or as `text` if that is given. `cvu run` saves it whole, as tables/NAME.csv and .tex.

    `low` and `high` are joined to the column before them. `values` chooses among the measures, `across` spreads the
    levels of a column sideways, and `fold` starts the table closed.

    The study's own column names bring a heading and a unit, here and in `plots`, and no value is converted: `gain`,
    `delta` and `utility` are in nats, `rate`, `share`, `accuracy` and `agreement` in percent, and `gamma` in percentage
    points. `cvu.display.columns` lists them all, and has the `unit` that can take the place of nats. Any other name is
    shown as it is. A table that names backbones is saved with a column `valid`; see `Experiment.marked`.

    >>> import pandas as pd
    >>> from cvu import show
    >>> table = pd.DataFrame({"policy": ["mine"], "gain": [0.5123], "low": [0.4], "high": [0.6]})
    >>> show(table, "my_gain", "Gain over commit-once.")
    Gain over commit-once.
    policy | gain (nats)
    mine | 0.512 [0.400, 0.600]
    """
    table = marks.marked_from_history(tables.flat(table))
    if table.empty:
        return
    if marks.fails(table).any():
        names = marks.always_failing(table)
        caption += f" Our validity check fails for {listed(names)}." if names else " Some rows fail our validity check."
    if labels := marks.ambiguous_labels(table):
        caution(f"The table {name} has no mark of validity for {listed(labels)}. {DISTINCT_LABELS}")
    text = tables.readable(table, across, values, unit) if text is None else text
    _display({"text/html": tables.to_html(text, caption, fold), "text/plain": tables.to_text(text, caption)}, {})
    save_table(table, name, caption, text)


def save_table(
    table: pd.DataFrame, name: str, caption: str, text: pd.DataFrame | None = None, unit: Unit = NATS
) -> None:
    """As `show` does, without showing it."""
    if recorder.current().is_saving and not table.empty:
        latex = to_latex(tables.readable(table, unit=unit) if text is None else text, caption)
        recorder.current().save("tables", name, {".csv": to_csv(table), ".tex": latex.encode()})


def show_figure(figure: Figure, name: str, caption: str) -> None:
    """Show any matplotlib figure above its caption. `cvu run` saves it as figures/NAME.png and .pdf.

    >>> from matplotlib.figure import Figure
    >>> from cvu import show_figure
    >>> show_figure(Figure(), "empty", "An empty figure.")
    An empty figure.
    """
    png = _render(figure, "png", {"Software": None})
    size = {"width": round(figure.get_figwidth() * 96)}
    if get_ipython():
        text = tables.to_text(figures.drawn(figure), " ".join(caption.split()))
        _display({"image/png": base64.b64encode(png).decode(), "text/plain": text}, {"image/png": size})
    say(caption, style="font-style:italic")
    if recorder.current().is_saving:
        figure.set_layout_engine(None)  # already laid out, and any engine costs one more drawing
        recorder.current().save("figures", name, {".png": png, ".pdf": _render(figure, "pdf", {"CreationDate": None})})


def _display(forms: dict[str, str], metadata: dict[str, Any]) -> None:
    if get_ipython():
        display(forms, metadata=metadata, raw=True)
    else:  # a script
        print(forms["text/plain"])


def _render(figure: Figure, kind: str, metadata: dict[str, None]) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
        figure.savefig(buffer, format=kind, dpi=DPI, metadata=metadata)
    return buffer.getvalue()
