"""What was added to the frozen verdicts after the results were seen: two more claims, and which are undecided."""

import pandas as pd
import yaml

from cvu._io.files import DATA
from cvu.analysis import paper, replanning
from cvu.bootstrap import interval
from cvu.experiment import Experiment

PAPERS_ORDER = "color > texture > shape"


def later_rules() -> dict[str, pd.DataFrame]:
    """The `claims` and the `doubts` of later.yaml."""
    listed = yaml.safe_load((DATA / "protocol" / "later.yaml").read_bytes())
    return {part: pd.DataFrame(rules).fillna("") for part, rules in listed.items()}


def order_gaps(run: Experiment) -> pd.DataFrame:
    """The AUC of the paper's best order minus that of each other, scene by scene. Empty for other attributes."""
    draws = run.boot.mean(replanning.order_aucs(run.utilities(), run.names))
    orders = draws.columns.unique("order")
    if PAPERS_ORDER not in orders:
        return pd.DataFrame(columns=["minus", "backbone", "mode", "advantage", "low", "high"])
    of = {order: draws.xs(order, axis=1, level="order") for order in orders}
    gaps = {order: of[PAPERS_ORDER] - of[order] for order in orders.drop(PAPERS_ORDER)}
    return interval(pd.concat(gaps, axis=1, names=["minus"]), "advantage")


def with_doubts(run: Experiment, results: paper.Tables) -> pd.DataFrame:
    """Each backbone's verdicts on the frozen claims and the later ones, and whether each is `decided`."""
    results, rules = paper.valid_rows(run, results | {"order_gaps": order_gaps(run)}), later_rules()
    chance = {"chance": 100 / run.study.candidates}

    def test(rule: pd.Series, column: str, backbone: str) -> pd.Series:
        rows = results[rule["table"]].query(rule["where"]) if rule["where"] else results[rule["table"]]
        return rows[rows["backbone"] == backbone].eval(rule[column], local_dict=chance, engine="python")

    later = []
    for _, rule in rules["claims"].iterrows():
        for backbone in run.scores:
            verdict = paper.verdict_on(test(rule, "rule", backbone))
            later.append({"claim": rule["claim"], "backbone": backbone, "verdict": verdict})
    frozen = paper.verdicts(run, results)
    table = pd.concat([frozen[frozen["backbone"].isin(run.scores)], pd.DataFrame(later)], ignore_index=True)

    doubts = rules["doubts"].set_index("claim")

    def is_decided(claim: str, backbone: str, verdict: str) -> bool:
        if verdict == paper.NOT_RUN or claim not in doubts.index:
            return True
        doubt = doubts.loc[claim]
        return bool(test(doubt, "surely", backbone).all() or test(doubt, "surely_not", backbone).any())

    return table.assign(decided=[is_decided(*row) for row in table.itertuples(index=False)])
