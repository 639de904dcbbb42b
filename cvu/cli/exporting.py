"""`cvu export`: the stimuli, the scores, and the paper's raw rows."""

import io
import logging
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cvu import lattice
from cvu._io.cells import to_csv
from cvu._io.files import file_sha256, safe_name, write_atomically
from cvu.backbones import open_all, score_all
from cvu.backbones.shipped import Preset
from cvu.cli import outputs
from cvu.cli.pipeline import further_stimuli
from cvu.display.prose import listed
from cvu.experiment import checked_design, stacked
from cvu.parameters import Parameters
from cvu.scores import MODES, Scores, chunks
from cvu.study.scenes import Scenes, candidate_table, count_table, generate
from cvu.study.stimuli import Stimuli

FILE_NAME = ".exported.json"  # the hash of each file that was written
_OF_A_BACKBONE = ("scores/{}.csv", "logits/{}.parquet", "transitions/{}.parquet")
log = logging.getLogger("cvu")


def export(parameters: Parameters, notebooks: list[Path], folder: Path) -> None:
    study, stimuli = checked_design(parameters)
    further = further_stimuli(study, notebooks)
    designs, wordings = [stimuli, *further.values()], parameters.wordings_with(parameters.template, "T1")
    scorers = open_all(parameters, refresh=True)
    if "backbones" not in parameters.model_fields_set:  # handing out pictures must not need a model
        scorers = tuple(each for each in scorers if isinstance(each, Preset) and all(map(each.look_up, designs)))
    inputs = [*stimuli.pictures.files, *(file for scorer in scorers for file in scorer.files)]
    with outputs.writing(folder, FILE_NAME) as destination:
        stage = destination.stage
        if not destination.recorded:
            destination.recorded = destination.written = _of_the_first_release(folder)
        splits = {split: generate(study, split) for split in ("confirmation", "semantic")}
        candidates = {split: candidate_table(study, scenes) for split, scenes in splits.items()}
        counts = {
            split: count_table(study, scenes).stack().rename("count").reset_index() for split, scenes in splits.items()
        }
        write_atomically(stage / "scenes.csv", to_csv(stacked(candidates, "split")))
        write_atomically(stage / "oracle.csv", to_csv(stacked(counts, "split")))
        _write_stimuli(stimuli, stage)
        is_same_study = not any(_differs(destination, name) for name in outputs.listing(stage))
        for name, design in further.items():
            _write_stimuli(design, stage / "designs" / safe_name(name))
        names = [name.format(safe_name(scorer.backbone.name)) for scorer in scorers for name in _OF_A_BACKBONE]
        destination.check([*outputs.listing(stage), *names], inputs)
        for backbone, tables in score_all(scorers, designs, wordings).items():
            for caution in tables[0].cautions:
                log.warning("Caution. %s: %s", backbone, caution)
            name, rows = safe_name(backbone), pd.concat([table.to_frame() for table in tables])
            write_atomically(stage / "scores" / f"{name}.csv", to_csv(rows.drop_duplicates(["crop", "query"])))
            _write_raw_rows(tables[0], splits["confirmation"], stage, name)
        sources = {path.resolve() for path in inputs}
        kept = [name for name in destination.written if is_same_study or (folder / name).resolve() in sources]
        destination.seal({"files": sorted({*kept, *outputs.listing(stage)} - {FILE_NAME})}, set(kept) - {FILE_NAME})
        destination.commit(kept)
    log.info(
        "Wrote %d crops and %d queries to %s. Scores included: %s.",
        len(stimuli.crops),
        len(stimuli.queries),
        folder,
        listed(scorer.backbone.name for scorer in scorers),
    )


def _differs(destination: outputs.Destination, name: str) -> bool:
    """Whether the earlier export wrote another file under this name, which may be gone since."""
    written = destination.recorded.get(name)
    if written is None and name in destination.written:
        written = file_sha256(destination.folder / name)
    return written not in (None, file_sha256(destination.stage / name))


def _of_the_first_release(folder: Path) -> outputs.Written:
    """It kept no list of its files, so they are known by their layout."""
    if not all((folder / name).is_file() for name in ("scenes.csv", "oracle.csv", "crops.csv", "queries.csv")):
        return {}
    patterns = [
        f"{design}{name}" for design in ("", "designs/*/") for name in ("crops.csv", "queries.csv", "crops/*.png")
    ]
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
    edge_state, edge_evidence = np.transpose(lattice.edges(len(names)))
    writers: dict[str, pq.ParquetWriter] = {}

    def append(kind: str, scene: np.ndarray, template: str, mode: str, **columns: object) -> None:
        table = pa.table(
            {
                "scene": scene,
                "template": pa.repeat(template, len(scene)),
                "mode": pa.repeat(mode, len(scene)),
                **columns,
            }
        )
        if kind not in writers:
            (folder / kind).mkdir(exist_ok=True)
            writers[kind] = pq.ParquetWriter(folder / kind / f"{name}.parquet", table.schema, compression="zstd")
        writers[kind].write_table(table)

    try:
        for template, mode, part in product(scores.templates, MODES, chunks(scenes)):
            logits = scores.logits(part, mode, template)
            row, state, candidate = np.indices(logits.shape).reshape(3, -1)
            append(
                "logits",
                part.id[row],
                template,
                mode,
                state=states.take(state),
                candidate=candidate,
                logit=logits.ravel(),
            )
            deltas = lattice.edge_deltas(scores.utilities(part, mode, template))
            row, edge = np.indices(deltas.shape).reshape(2, -1)
            append(
                "transitions",
                part.id[row],
                template,
                mode,
                state=states.take(edge_state[edge]),
                evidence=pa.array(names).take(edge_evidence[edge]),
                delta=deltas.ravel(),
            )
    finally:
        for writer in writers.values():
            writer.close()
