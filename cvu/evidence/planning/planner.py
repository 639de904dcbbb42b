"""A fitted policy as a user runs, saves and loads it. It holds no example, and imports no scikit-learn."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.cells import FLAGS, normalise
from cvu._io.errors import InputError, first_few, unknown
from cvu._io.files import fingerprint, read_text, user_path, write_atomically
from cvu.bootstrap import interval
from cvu.evidence.graph import ABSENT, StateGraph
from cvu.evidence.planning.outcomes import outcomes, resampling
from cvu.evidence.planning.rules import InOrder, Learned, Rule, walk
from cvu.evidence.reading import read_evidence
from cvu.evidence.table import Evidence
from cvu.lattice import joined, state_name
from cvu.parameters import Parameters
from cvu.policies import STOP

FORMAT = 2
_key = lru_cache(4096)(normalise)


@dataclass(frozen=True, eq=False)
class Planner:
    """From `fit_planner` or `load_planner`. `next` follows the `policy`, and `report` has every policy's results."""

    policy: str
    condition: str
    cues: list[str]
    costs: dict[str, float]
    budget: float | None
    mean_budget: float | None
    signals: list[str]
    report: pd.DataFrame = field(repr=False)
    scored: list[int] = field(repr=False)  # the masks of the states that it was fitted on
    reads: list[list[int]] = field(repr=False)  # the signals that each of those needs
    rule: Rule = field(repr=False)

    def _costs_of(self, cues: Iterable[str]) -> np.ndarray:
        """A table may have further cues, which it never takes."""
        return np.array([self.costs.get(cue, 0) for cue in cues])

    @cached_property
    def _graph(self) -> StateGraph:
        return StateGraph.of(self.scored, len(self.cues)).within(self.budget, self._costs_of(self.cues))

    @cached_property
    def _routes(self) -> dict[int, tuple[str, ...]]:
        routes: dict[int, tuple[str, ...]] = {0: ()}
        for state in range(len(self._graph)):
            if state in routes:
                for cue in self.rule.may_take(self._graph, state):
                    routes.setdefault(int(self._graph.after[state, cue]), (*routes[state], self.cues[cue]))
        return routes

    @property
    def states(self) -> list[tuple[str, ...]]:
        """The states that its policy can reach, each with its cues in an order in which the policy takes them."""
        return sorted(self._routes.values(), key=len)

    @property
    def is_priced_out(self) -> bool:
        """Whether it takes no cue, where the costs are subtracted from the utility."""
        return self.states == [()] and self.budget is None and self.mean_budget is None

    def next(self, known: Collection[str], seen: Mapping[str, Any]) -> str | None:
        """The cue to take next, or None to stop.

        `known` has the names of the cues so far. `seen` has the present values of `confidence` and the `signal_`
        columns, as far as the policy reads them and this state shows them.
        """
        if isinstance(known, str) or hasattr(known, "items") or not isinstance(known, Iterable):
            raise InputError(f"known should be a collection of cues, such as {self.cues[:1]} or [] (got {known!r}).")
        if not hasattr(seen, "items"):
            raise InputError(f"seen should map the names of signals to their values (got {seen!r:.60}).")
        names = [str(cue) for cue in known]
        if len(set(names)) < len(names) and all(_key(name) in FLAGS for name in names):
            raise InputError(f"known is a mask of 0 and 1. Give the names of the known cues, from {self.cues}.")
        positions, mask = {_key(cue): k for k, cue in enumerate(self.cues)}, 0
        for name in names:
            if _key(name) not in positions:
                raise unknown("cue", name, self.cues)
            mask |= 1 << positions[_key(name)]
        if (state := int(self._graph.find(mask))) == ABSENT:
            raise InputError(
                f"The state {state_name(mask, self.cues)} was not scored, so the policy knows nothing of it. "
                "Start with no cue, and add only those that next gives."
            )
        given = {_key(str(name)): value for name, value in seen.items()}
        values = np.full((1, len(self.signals)), np.nan)
        for k in self.reads[state]:
            name = self.signals[k]
            if _key(name) not in given:
                raise InputError(
                    f"In this state the policy reads {name}, and you gave {list(given)}. "
                    f"Pass its value too, as in next(known, {{{name!r}: 0.5}})."
                )
            values[0, k] = _finite(name, given[_key(name)])
        action = self.rule.act(self._graph, state, values)[0]
        return None if action == STOP else self.cues[action]

    def evaluate(self, table: pd.DataFrame | str | Path) -> pd.DataFrame:
        """The policy on new examples, with no fitting. The table needs only `states`, and any pilot is left out.

        The one row has `net` with its interval `low, high`, and `cues, cost, utility`. If the table has `correct`, it
        also has `accuracy`, in percent.
        """
        evidence = read_evidence(table, cues_can_harm=True, with_signals=True, any_states=True, known_cues=self.cues)
        condition, column = self._condition_in(evidence), evidence.graph.find(self.scored)
        if lacking := [joined(cues) for state, cues in self._routes.items() if column[state] == ABSENT]:
            raise InputError(
                f"The table lacks {len(lacking):,} states that the policy can reach ({first_few(lacking)}). "
                "Score every example in each of planner.states."
            )
        signals = {_key(name): evidence.seen[condition][..., k] for k, name in enumerate(evidence.signals)}

        def look(rows: np.ndarray, state: int) -> np.ndarray:
            values = np.full((len(rows), len(self.signals)), np.nan)
            for k in self.reads[state]:
                signal = signals.get(_key(self.signals[k]))
                if signal is None or np.isnan(signal[0, column[state]]):
                    name = state_name(self.scored[state], self.cues)
                    raise InputError(f"In the state {name} the policy reads {self.signals[k]}, which the table lacks.")
                values[:, k] = signal[rows, column[state]]
            return values

        end = column[walk(self.rule, self._graph, evidence.judged, look)[0]]
        price = 1 if self.budget is None and self.mean_budget is None else 0
        by_example = outcomes(evidence, condition, end, self._costs_of(evidence.cues), price)
        draws = resampling(evidence, Parameters()).mean(by_example[["net"]])
        means = by_example.drop(columns="net").mean(skipna=False)
        return interval(draws["net"], "net", clusters=evidence.n_clusters).assign(**means)

    def _condition_in(self, evidence: Evidence) -> str:
        """The table's only one, whatever it is called, or else the planner's own."""
        names = [name for name in evidence.U if len(evidence.U) == 1 or _key(name) == _key(self.condition)]
        if not names:
            raise InputError(
                f"The table has several conditions ({first_few(list(evidence.U))}), and none is the planner's, "
                f"'{self.condition}'. Keep the rows of one."
            )
        return names[0]

    def to_json(self) -> bytes:
        record = {"format": FORMAT} | {each.name: getattr(self, each.name) for each in fields(self)}
        record["report"] = self.report.astype(object).where(self.report.notna(), None).to_dict("split", index=False)
        record["rule"] = {name: np.asarray(value).tolist() for name, value in self.rule._asdict().items()}
        return f"{json.dumps(record | {'checksum': _checksum(record)}, ensure_ascii=False)}\n".encode()

    def save(self, path: str | Path) -> None:
        """As JSON, for `load_planner`."""
        if user_path(path).is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file, such as planner.json.")
        write_atomically(user_path(path), self.to_json())


def _finite(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if np.isfinite(number := float(value)):
            return number
    raise InputError(f"In this state the policy reads {name}, which should be a finite number (got {value!r:.60}).")


def _checksum(record: dict[str, Any]) -> str:
    """Other programs write 1.0 as 1, and lay the text out anew. Neither is damage."""
    return fingerprint(json.loads(json.dumps(record), parse_int=float, parse_float=lambda text: float(text) + 0.0))


def load_planner(path: str | Path) -> Planner:
    """Load a policy that `planner.save` or notebook 19 wrote. It runs no code from the file, and needs no table.

    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> from cvu import fit_planner, load_planner
    >>> table = pd.DataFrame({"example": range(30), "none": 0, "a": 3, "b": 2, "a+b": 3})
    >>> with TemporaryDirectory() as folder:
    ...     fit_planner(table, costs=0.5).save(f"{folder}/planner.json")
    ...     planner = load_planner(f"{folder}/planner.json")
    >>> planner.next([], {})
    'a'
    """
    text = read_text(user_path(path))
    try:
        record = json.loads(text)
        if record["format"] > FORMAT:
            raise InputError(f"{path} has format {record['format']}, from a newer cvu. Upgrade cvu to load it.")
        if record.pop("checksum") != _checksum(record):
            raise ValueError("its checksum does not match")
        if record.pop("format") == 1:  # which had every subset, and no budgets
            record |= {"scored": list(range(len(record["reads"]))), "budget": None, "mean_budget": None}
        rule, report = record.pop("rule"), pd.DataFrame(**record.pop("report"))
        rule = InOrder(**rule) if "order" in rule else Learned(**{name: np.array(each) for name, each in rule.items()})
        numeric = report.columns.drop(["condition", "policy", "recommended"])
        return Planner(**record, rule=rule, report=report.astype(dict.fromkeys(numeric, float)))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged or edited, or is no planner: {cause}. Fit and save it again.") from None
