"""The paper's tables all at once, its numbers beside ours, and a verdict on each of its claims."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import yaml

from cvu._io.files import DATA
from cvu.analysis import contrast, replanning, semantic, validity
from cvu.backbones.names import SYNTHETIC
from cvu.backbones.opening import parse
from cvu.bootstrap import interval
from cvu.display import marks
from cvu.display.columns import interval_columns
from cvu.experiment import Experiment
from cvu.lattice import edges
from cvu.scores import MODES

Tables = dict[str, pd.DataFrame]
PAPER_BACKBONES = ("openclip", "siglip")
HOLDS, FAILS, NOT_RUN = "holds", "does not hold", "not run"


def tables(run: Experiment) -> Tables:
    """Every table that bears on a claim, under the name that the notebooks save it by."""
    cells = replanning.transfers(run)
    table5 = replanning.table5(run, cells)
    return {
        "design": design(run),
        "validity": validity.check(run),
        "selectivity": validity.selectivity(run),
        "uniform_target": validity.uniform_target(run),
        "table1": contrast.confirmation(run),
        "overall_rates": contrast.overall_rates(run),
        "epsilon_sweep": contrast.epsilon_sweep(run),
        "wordings": contrast.wordings(run),
        "mode_agreement": contrast.mode_agreement(run),
        "table3": contrast.pair_rates(run),
        "table4": semantic.table4(run),
        "derangement": contrast.derangement(run),
        "adaptive_advantage": replanning.adaptive_advantage(run),
        "table5": table5,
        "table2": replanning.table2(table5),
        "opportunity": replanning.opportunity(run),
        "gain_by_sign": replanning.gain_by_sign(run, cells),
    }


def tables_and_verdicts(run: Experiment) -> Tables:
    """What `cvu.analyse` returns. With no page to put cautions on, it raises them as warnings."""
    for caution in validity.cautions(run):
        warnings.warn(caution, stacklevel=3)
    results = tables(run)
    return results | {"verdicts": verdicts(run, results)}


def design(run: Experiment) -> pd.DataFrame:
    """The size of the study, as the paper counts it."""
    scenes, n = len(run.scenes), len(run.names)
    views = scenes * len(run.study.templates) * len(MODES)
    rows = {"logit_rows": views * 2**n * run.study.candidates, "transition_rows": views * len(edges(n))}
    return pd.DataFrame([{"scenes": scenes, "positive_scenes": run.scenes.positive.sum(), **rows}])


def paper_backbones(run: Experiment) -> dict[str, str | None]:
    """What this run calls each of the paper's two models. They are known by their weights, never by a label."""
    names = {each.backbone.source: each.backbone.name for each in reversed(run.scorers) if each.backbone.library}
    return {preset: names.get(parse(preset).source) for preset in PAPER_BACKBONES}


def _rows(table: pd.DataFrame, where: str | None, backbone: str | None, known: dict[str, str | None]) -> pd.DataFrame:
    for column in {"backbone", "source_backbone"} & set(table):
        table = table[table[column] == backbone]
    return _where(table, where, known)


def _where(table: pd.DataFrame, where: str | None, known: dict[str, str | None]) -> pd.DataFrame:
    """`where` may say `@siglip` or `@openclip`, for what this run calls that model."""
    return table.query(where, local_dict=known, engine="python") if where and len(table) else table


def claims() -> pd.DataFrame:
    """The frozen claims. Each has a `rule`, which has to hold in those rows of a `table` that `where` selects."""
    listed = yaml.safe_load((DATA / "protocol" / "claims.yaml").read_bytes())
    return pd.DataFrame(listed)[["claim", "section", "table", "where", "rule"]].fillna("")


def valid_rows(run: Experiment, results: Tables) -> Tables:
    """Without the rows of a backbone that fails the validity check. A run of synthetic yardsticks keeps them."""
    if not run.scorers and all(name.endswith(SYNTHETIC) for name in run.scores):
        return results
    return {name: table[~marks.fails(run.marked(table))] for name, table in results.items()}


def verdict_on(holds: pd.Series) -> str:
    if holds.empty:
        return NOT_RUN
    return HOLDS if holds.all() else FAILS


def verdicts(run: Experiment, results: Tables) -> pd.DataFrame:
    """Apply the frozen rules to every backbone of the run, and to any of the paper's that it lacks."""
    known = paper_backbones(run)
    absent = [
        preset if preset not in run.scores else f"{preset} (the preset)" for preset, name in known.items() if not name
    ]
    has_the_papers_cues = set(run.names) == {"color", "shape", "texture"}
    rows, results = [], valid_rows(run, results)
    for claim in claims().itertuples():
        for backbone in [*absent, *run.scores]:
            judged = _rows(results[claim.table], claim.where, backbone, known)
            names_a_cue = "texture" in claim.rule  # each rule about particular cues names this one
            applies = len(judged) and (has_the_papers_cues or not names_a_cue)
            if claim.table == "wordings" and len(judged):
                applies = judged["template"].nunique() > 1
            verdict = verdict_on(judged.eval(claim.rule, engine="python")) if applies else NOT_RUN
            rows.append((claim.claim, backbone, verdict))
    return run.marked(pd.DataFrame(rows, columns=["claim", "backbone", "verdict"]))


def later_rules() -> dict[str, list[dict[str, str]]]:
    """Two more `claims`, and the `doubts` that leave a verdict undecided. They were added after the results."""
    return dict(yaml.safe_load((DATA / "protocol" / "later.yaml").read_bytes()))


def order_gaps(run: Experiment, winner: str = "color > texture > shape") -> pd.DataFrame:
    """The AUC of the paper's best fixed order, minus that of each other. Empty for other attributes."""
    draws = run.boot.mean(replanning.order_aucs(run.utilities(), run.names))
    of = {order: draws.xs(order, axis=1, level="order") for order in draws.columns.unique("order")}
    if winner not in of:
        return pd.DataFrame(columns=["minus", "backbone", "mode", "advantage", "low", "high"])
    gaps = {order: of[winner] - of[order] for order in of if order != winner}
    return run.marked(interval(pd.concat(gaps, axis=1, names=["minus"]), "advantage"))


def verdicts_in_context(run: Experiment, results: Tables) -> pd.DataFrame:
    """Each backbone's verdict on the frozen claims and the later ones, and whether it is `decided`."""
    results, later = valid_rows(run, results | {"order_gaps": order_gaps(run)}), later_rules()

    def test(rule: dict[str, str], key: str, backbone: str) -> pd.Series:
        rows = _rows(results[rule["table"]], rule.get("where"), backbone, {})
        return rows.eval(rule[key], local_dict={"chance": 100 / run.study.candidates}, engine="python")

    def is_decided(claim: str, backbone: str, verdict: str) -> bool:
        doubts = [rule for rule in later["doubts"] if rule["claim"] == claim and verdict != NOT_RUN]
        return all(test(rule, "surely", backbone).all() or test(rule, "surely_not", backbone).any() for rule in doubts)

    frozen = verdicts(run, results)[["claim", "backbone", "verdict"]]
    rows = [tuple(row) for row in frozen[frozen["backbone"].isin(run.scores)].to_numpy()]
    for rule in later["claims"]:
        rows += [(rule["claim"], name, verdict_on(test(rule, "rule", name))) for name in run.scores]
    judged = [(*row, is_decided(*row)) for row in rows]
    return run.marked(pd.DataFrame(judged, columns=["claim", "backbone", "verdict", "decided"]))


def _published() -> list[dict[str, Any]]:
    return list(yaml.safe_load((DATA / "paper_numbers.yaml").read_bytes()))


def published(quantity: str, backbone: str) -> dict[str, float]:
    """The paper's estimate in each mode."""
    values = next(entry["values"] for entry in _published() if entry["quantity"] == quantity)
    return {mode: np.atleast_1d(values[f"{backbone} {mode}"])[0] for mode in MODES}


def comparison(run: Experiment, results: Tables) -> pd.DataFrame:
    """Each published number, with ours for the same backbone and mode, or NaN where that was not run."""
    known, rows = paper_backbones(run), []
    for entry in _published():
        table = results[entry["table"]]
        for cell, published in entry["values"].items():
            preset, _, mode = cell.partition(" ")
            if preset in known:
                ours = _in_mode(_rows(table, entry.get("where"), known[preset], known), mode)
            else:
                ours = _where(table, entry.get("where"), known)
            estimate, *bounds = np.atleast_1d(published)
            theirs = [estimate, *(bounds or [np.nan, np.nan])]
            labels = [entry["source"], entry["quantity"], entry["unit"], preset, mode]
            rows.append([*labels, *theirs, *_our_numbers(ours, entry, with_interval=bool(bounds))])
    numbers = ["paper", "paper_low", "paper_high", "ours", "ours_low", "ours_high"]
    compared = pd.DataFrame(rows, columns=["source", "quantity", "unit", "backbone", "mode", *numbers])
    return marks.marked(compared, {preset: run.valid.get(name) for preset, name in known.items() if name})


def _in_mode(table: pd.DataFrame, mode: str) -> pd.DataFrame:
    if not mode:
        return table
    column = "mode" if "mode" in table else "source_mode"
    return table[table[column] == mode]


def _our_numbers(rows: pd.DataFrame, entry: dict[str, Any], *, with_interval: bool) -> list[float]:
    """The estimate that an entry of the paper's numbers asks for, and the ends of its interval."""
    if not len(rows):
        return [np.nan, np.nan, np.nan]
    estimate = rows[entry["column"]].agg(entry.get("take", "mean"))
    ends = interval_columns(list(rows), entry["column"])
    if not (with_interval and ends):
        return [estimate, np.nan, np.nan]
    return [estimate, *rows[list(ends)].iloc[0]]


def tested(compared: pd.DataFrame) -> pd.DataFrame:
    """The valid rows of `comparison` with two intervals, and whether ours `differs` by more than sampling explains."""
    compared = compared[~marks.fails(compared)]
    reach = np.hypot(compared["ours_high"] - compared["ours_low"], compared["paper_high"] - compared["paper_low"]) / 2
    return compared.assign(differs=(compared["ours"] - compared["paper"]).abs() > reach)[reach.notna()]
