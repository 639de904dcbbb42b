"""How each column is headed and rounded. Tables, LaTeX and plot axes all read it here."""

from typing import NamedTuple


class Unit(NamedTuple):
    """Of utility. A table that a user brings may be in any."""

    name: str = "nats"
    more_decimals: int = 0


NATS = Unit()

_MEASURES: dict[str, tuple[str, int]] = {
    "rr_positive": ("R+ (%)", 1),
    "rr_negative": ("R− (%)", 1),
    "gamma": ("Γ (pp)", 1),
    "balanced_accuracy": ("balanced accuracy (%)", 1),
    "rate": ("reversal rate (%)", 1),
    "oracle": ("oracle (%)", 1),
    "accuracy": ("balanced accuracy (%)", 1),
    "outscores": ("a match outscores a mismatch (%)", 1),
    "chance": ("chance (%)", 1),
    "share": ("share (%)", 0),
    "drawn": ("target drawn (%)", 2),
    "expected": ("expected (%)", 2),
    "exhaustive": ("taking every object (%)", 2),
    "logit_sd": ("median within-query SD (logits)", 2),
    "same_label": ("scenes that agree (%)", 1),
    "kappa": ("Cohen's κ", 2),
    "correlation": ("correlation", 3),
    "next_action": ("same next action (%)", 1),
    "agreement": ("agreement (%)", 1),
    "baseline": ("baseline (%)", 1),
    "improvement": ("improvement (pp)", 1),
    "switch": ("switch (%)", 1),
    "direction": ("direction (%)", 1),
    "top1": ("top-1 accuracy (%)", 1),
    "target_probability": ("target probability (%)", 1),
    "probability": ("probability (%)", 0),
    "utility": ("utility U (nats)", 2),
    "delta": ("Δ (nats)", 2),
    "before": ("d(∅) (nats)", 2),
    "after": ("d(H) (nats)", 2),
    "auc": ("AUC (nats × steps)", 2),
    "second_step": ("U after two steps (nats)", 2),
    "advantage": ("advantage (nats × steps)", 3),
    "interaction": ("interaction (nats × steps)", 3),
    "gain": ("gain (nats)", 3),
    "gain_min": ("lowest gain (nats)", 3),
    "gain_max": ("highest gain (nats)", 3),
    "agreement_min": ("lowest agreement (%)", 1),
    "agreement_max": ("highest agreement (%)", 1),
    "gain_positive": ("gain, positive scenes (nats)", 3),
    "gain_negative": ("gain, negative scenes (nats)", 3),
    "gain_contrast": ("positive minus negative (nats)", 3),
    "gain_difference": ("paired difference (nats)", 3),
    "baseline_gain": ("rule's gain (nats)", 3),
    "gamma_difference": ("difference in Γ (pp)", 1),
    "switch_rate": ("reversals after its first cue (%)", 1),
    "regret": ("regret (nats × steps)", 3),
    "spent": ("cost of the evidence at price 1 (nats)", 2),
    "net": ("net utility (nats)", 2),
    "shortfall": ("shortfall from optimal (nats)", 3),
    "over_fixed": ("net gain over fixed (nats)", 3),
    "shapley": ("Shapley value (nats)", 3),
    "shapley_interaction": ("interaction (nats)", 3),
    "apart": ("adds without the other (nats)", 2),
    "together": ("adds with it (nats)", 2),
    "cost": ("cost (nats)", 2),
    "cues": ("cues taken", 1),
    "wrong": ("wrong in some state (%)", 1),
    "loss": ("loss (nats)", 3),
    "recurring": ("recur (%)", 1),
    "recurring_shuffled": ("recur when shuffled (%)", 1),
    "opposite": ("opposite way (%)", 1),
    "steady": ("steady lead (%)", 1),
    "over_steady": ("over steady (pp)", 1),
    "over_shuffled": ("over shuffled (pp)", 1),
    "over_opposite": ("over opposite (pp)", 1),
    "examples_with_one": ("examples with one that recurs (%)", 1),
    "gain_shuffled": ("gain when shuffled (nats)", 3),
    "gain_over_shuffled": ("over shuffled (nats)", 3),
    "auc_over_fixed": ("ahead of the fixed order (nats × steps)", 3),
    "rate_difference": ("difference in rate (pp)", 1),
    "gain_gap": ("difference in gain (nats)", 3),
    "slope": ("tracking slope", 2),
    "later_correlation": ("correlation of the later lead", 2),
    "pass_mark": ("pass mark", 2),
    "rms": ("RMS error (nats)", 2),
    "after_one_cue": ("median probability after one cue (%)", 0),
    "says_yes": ("says yes (%)", 0),
    "fit_lead": ("ahead of the other pictures (logits)", 1),
    "over_fixed_cue": ("over a fixed second cue (nats)", 3),
    "possible": ("most that could be gained (nats)", 3),
    "needed": ("needed to pass (nats)", 3),
    "ties": ("ties (%)", 0),
    "smaller_lead": ("median distance from a swap, without ties (nats)", 2),
    "top_probability": ("top probability (%)", 0),
    "by_counting": ("reading the count (nats)", 3),
    "by_peeking": ("peeking at the second cue (nats)", 3),
    "over_threshold": ("net gain over the threshold rule (nats)", 3),
    "probe_lead": ("lead of the right probe (logits)", 1),
    "observations": ("observations", 0),
    "clusters": ("effective clusters", 0),
    "clear": ("established", 0),  # stricter than the book's “clearly”, so a reader sees another word
    **{name: (name, 0) for name in ("reversals", "independent", "negligible", "recommended", "follows", "holds")},
}
_COLUMNS = _MEASURES | {
    "epsilon": ("margin ε (nats)", 2),
    "noise": ("noise SD (logits)", 2),
    "dial": ("the tell is right (%)", 1),
}
_LABELS = {
    "template": "wording",
    "source_backbone": "chooser",
    "source_mode": "chooser's mode",
    "target_backbone": "judge",
    "target_mode": "judge's mode",
}


def is_measure(column: str) -> bool:
    """Whether this is one of the study's own results. Any other column could be anything."""
    return column in _MEASURES


def heading(column: str, unit: Unit = NATS) -> str:
    return _COLUMNS[column][0].replace("nats", unit.name) if column in _COLUMNS else label(column)


def label(column: str) -> str:
    """The heading of a column of text, which has no unit."""
    return _LABELS.get(column, column.replace("_", " "))


def decimals(column: str, unit: Unit = NATS) -> int:
    text, digits = _COLUMNS.get(column, ("", 2))
    return digits + (unit.more_decimals if "nats" in text else 0)


def number(value: float, digits: int) -> str:
    """Rounded twice, so that the last bits of a float cannot tip an exact half either way."""
    if value != value:
        return "n/a"
    if digits > 8:  # of a very small unit
        return f"{value:.2e}".replace("-", "−")
    return f"{round(round(float(value), 9), digits) + 0.0:,.{digits}f}".replace("-", "−")


def interval_columns(columns: list[str], column: str) -> tuple[str, str] | None:
    """`x_low` and `x_high` belong to `x`; a bare `low` and `high` belong to the column before them."""
    if f"{column}_low" in columns and f"{column}_high" in columns:
        return f"{column}_low", f"{column}_high"
    after = columns.index(column) + 1
    return ("low", "high") if columns[after : after + 2] == ["low", "high"] else None
