"""A fitted policy as a user runs, saves and loads it. It holds no example, and imports no scikit-learn."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.cells import FLAGS, normalise
from cvu._io.errors import InputError, unknown
from cvu._io.files import fingerprint, read_text, user_path, write_atomically
from cvu.evidence.planning.rules import InOrder, Learned, Rule
from cvu.policies import STOP

FORMAT = 1
_key = lru_cache(4096)(normalise)


@dataclass(frozen=True, eq=False)
class Planner:
    """From `fit_planner` or `load_planner`. `next` follows the `policy`, and `report` has every policy's results."""

    policy: str
    condition: str
    cues: list[str]
    costs: dict[str, float]
    signals: list[str]
    report: pd.DataFrame = field(repr=False)
    reads: list[list[int]] = field(repr=False)  # the signals that each state needs
    rule: Rule = field(repr=False)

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
        positions, state = {_key(cue): k for k, cue in enumerate(self.cues)}, 0
        for name in names:
            if _key(name) not in positions:
                raise unknown("cue", name, self.cues)
            state |= 1 << positions[_key(name)]
        given = {_key(str(name)): value for name, value in seen.items()}
        values = np.full((1, len(self.signals)), np.nan)
        for k in self.reads[state]:
            name = self.signals[k]
            if _key(name) not in given:
                raise InputError(f"In this state the policy reads {name}, which is absent from seen: {list(given)}.")
            values[0, k] = _finite(name, given[_key(name)])
        action = self.rule.act(state, values)[0]
        return None if action == STOP else self.cues[action]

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
    """What `planner.save` wrote, or notebook 19. It runs no code from the file, and needs no table.

    >>> load_planner("absent.json")
    Traceback (most recent call last):
    cvu._io.errors.InputError: Cannot read absent.json: No such file or directory.
    """
    text = read_text(user_path(path))
    try:
        record = json.loads(text)
        if record["format"] > FORMAT:
            raise InputError(f"{path} has format {record['format']}, from a newer cvu. Upgrade cvu to load it.")
        if record.pop("checksum") != _checksum(record):
            raise ValueError("its checksum does not match")
        del record["format"]
        rule, report = record.pop("rule"), pd.DataFrame(**record.pop("report"))
        rule = InOrder(**rule) if "order" in rule else Learned(**{name: np.array(each) for name, each in rule.items()})
        numeric = report.columns.drop(["condition", "policy", "recommended"])
        return Planner(**record, rule=rule, report=report.astype(dict.fromkeys(numeric, float)))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged or edited, or is no planner: {cause}. Fit and save it again.") from None
