"""`cvu export`: the stimuli, the scores, and the paper's raw rows."""

import io
from contextlib import ExitStack
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cvu import lattice
from cvu._io.cells import to_csv
from cvu._io.files import file_sha256, safe_name, write_atomically
from cvu._io.progress import tell
from cvu.backbones.opening import open_all
from cvu.backbones.scorer import score_all
from cvu.backbones.shipped import Preset
from cvu.display.prose import listed
from cvu.experiment import checked_stimuli, stacked
from cvu.parameters import Parameters
from cvu.runner.cli.notebooks import Notebook
from cvu.runner.cli.scoring import further_stimuli
from cvu.runner.results.folder import Destination, Hashes, listing, writing
from cvu.scores import MODES, Scores, chunks
from cvu.study.scenes import Scenes, candidate_table, count_table, generate
from cvu.study.stimuli import Stimuli

FILE_NAME = ".exported.json"  # the hash of each file that was written
_OF_A_BACKBONE = ("scores/{}.csv", "logits/{}.parquet", "transitions/{}.parquet")


def export(given: dict[str, Any], notebooks: list[Notebook], folder: Path) -> None:
    parameters = Parameters.among(given)
    stimuli = checked_stimuli(parameters)
    study = stimuli.study
    further = further_stimuli(study, notebooks)
    designs, wordings = [stimuli, *further.values()], parameters.wordings_with(parameters.template, "T1")
    scorers = open_all(parameters)
    if "backbones" not in given:  # handing out pictures must not need a model
        scorers = tuple(each for each in scorers if isinstance(each, Preset) and all(map(each.look_up, designs)))
    inputs = [path.resolve() for path in chain(stimuli.pictures.files, *(scorer.files for scorer in scorers))]
    with writing(folder, FILE_NAME) as destination:
        stage, destination.written = destination.stage, destination.written or _of_the_first_release(folder)
        splits = {split: generate(study, split) for split in ("confirmation", "semantic")}
        candidates = {split: candidate_table(study, scenes) for split, scenes in splits.items()}
        counts = {split: count_table(study, scenes).stack().rename("count") for split, scenes in splits.items()}
        write_atomically(stage / "scenes.csv", to_csv(stacked(candidates, "split")))
        write_atomically(stage / "oracle.csv", to_csv(pd.concat(counts, names=["split"]).reset_index()))
        _write_stimuli(stimuli, stage)
        is_same_study = not any(_differs(destination, name) for name in listing(stage))
        for name, design in further.items():
            _write_stimuli(design, stage / "designs" / safe_name(name))
        for backbone, tables in score_all(scorers, designs, wordings).items():
            for caution in tables[0].cautions:
                tell(f"Caution. {backbone}: {caution}")
            name, rows = safe_name(backbone), pd.concat([table.to_frame() for table in tables])
            write_atomically(stage / "scores" / f"{name}.csv", to_csv(rows.drop_duplicates(["crop", "query"])))
            _write_raw_rows(tables[0], splits["confirmation"], stage, name)
        earlier = [name for name in destination.written if name != FILE_NAME and (folder / name).is_file()]
        kept = [name for name in earlier if is_same_study or (folder / name).resolve() in inputs]
        destination.commit({}, kept, inputs=inputs)
    tell(f"Wrote {len(stimuli.crops)} crops (pictures) and {len(stimuli.queries)} queries to {folder}.")
    if scorers:
        tell(f"The scores of {listed(scorer.backbone.name for scorer in scorers)} are in {folder / 'scores'}.")


def _differs(destination: Destination, name: str) -> bool:
    """Whether the earlier export wrote another file under this name, which may be gone since."""
    if name not in destination.written:
        return False
    earlier = destination.written[name] or file_sha256(destination.folder / name)
    return earlier != file_sha256(destination.stage / name)


def _of_the_first_release(folder: Path) -> Hashes:
    """It kept no list of its files, so they are known by their layout."""
    if not all((folder / name).is_file() for name in ("scenes.csv", "oracle.csv", "crops.csv", "queries.csv")):
        return {}
    patterns = map("".join, product(["", "designs/*/"], ["crops.csv", "queries.csv", "crops/*.png"]))
    found = [path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern)]
    scored = [name.format(path.stem) for path in folder.glob("logits/*.parquet") for name in _OF_A_BACKBONE]
    return dict.fromkeys(name for name in ["scenes.csv", "oracle.csv", *found, *scored] if (folder / name).is_file())


def _write_stimuli(stimuli: Stimuli, folder: Path) -> None:
    crops = stimuli.crop_table()
    names = crops["crop"].map(safe_name)
    if names.str.lower().duplicated().any():
        names = crops.index.astype(str) + "-" + names
    crops.insert(1, "file", "crops/" + names + ".png")
    for crop, file in enumerate(crops["file"]):
        buffer = io.BytesIO()
        stimuli.picture(crop).save(buffer, "PNG")
        write_atomically(folder / file, buffer.getvalue())
    write_atomically(folder / "crops.csv", to_csv(crops))
    write_atomically(folder / "queries.csv", to_csv(stimuli.query_table()))


def _write_raw_rows(scores: Scores, scenes: Scenes, folder: Path, name: str) -> None:
    """Streamed, because there are millions of rows."""
    names = scores.stimuli.study.names
    states = pa.array([lattice.state_name(state, names) for state in range(1 << len(names))])
    edge_state, edge_cue = np.transpose(lattice.edges(len(names)))

    def logits(part: Scenes, mode: str, template: str) -> dict[str, Any]:
        logit = scores.logits(part, mode, template)
        row, state, candidate = np.indices(logit.shape).reshape(3, -1)
        return {"scene": part.id[row], "state": states.take(state), "candidate": candidate, "logit": logit.ravel()}

    def transitions(part: Scenes, mode: str, template: str) -> dict[str, Any]:
        delta = lattice.edge_deltas(scores.utilities(part, mode, template))
        row, edge = np.indices(delta.shape).reshape(2, -1)
        state, cue = states.take(edge_state[edge]), pa.array(names).take(edge_cue[edge])
        return {"scene": part.id[row], "state": state, "evidence": cue, "delta": delta.ravel()}

    for kind, columns in {"logits": logits, "transitions": transitions}.items():
        (folder / kind).mkdir(exist_ok=True)
        with ExitStack() as closing:
            writer = None
            for template, mode, part in product(scores.templates, MODES, chunks(scenes)):
                table = pa.table(columns(part, mode, template))
                for column, value in {"mode": mode, "template": template}.items():
                    table = table.add_column(1, column, pa.repeat(value, len(table)))
                if not writer:
                    path = folder / kind / f"{name}.parquet"
                    writer = closing.enter_context(pq.ParquetWriter(path, table.schema, compression="zstd"))
                writer.write_table(table)
