"""Get a backbone's score table from wherever it is: shipped, stored, in a file, or a formula."""

from pathlib import Path
from typing import Any

from cvu import observers, shipped
from cvu.backbones import Backbone, parse
from cvu.encoding import StoredEncoder
from cvu.errors import InputError
from cvu.files import file_sha256
from cvu.parameters import Parameters
from cvu.score_files import read_scores
from cvu.scores import Scores
from cvu.stimuli import Stimuli


class Source:
    """One backbone, for any number of designs."""

    def __init__(self, backbone: Backbone, parameters: Parameters, *, refresh: bool = False) -> None:
        self.backbone, self.parameters, self.refresh = backbone, parameters, refresh
        self._stored: StoredEncoder | None = None

    @property
    def stored(self) -> StoredEncoder:
        self._stored = self._stored or StoredEncoder(self.backbone, self.parameters, refresh=self.refresh)
        return self._stored

    def shipped(self, stimuli: Stimuli) -> Scores | None:
        if self.backbone.preset and self.parameters.precision == "float32":
            return shipped.find(self.backbone.preset, stimuli)
        return None

    def scores(self, stimuli: Stimuli, *, further: bool = False) -> Scores:
        """A `further` design, unlike the study itself, need not account for every row of a file."""
        backbone = self.backbone
        if backbone.is_encoder:
            return self.shipped(stimuli) or self.stored.score(stimuli)
        if backbone.kind == "file":
            return read_scores(backbone, stimuli, further=further)
        if backbone.source != "confused":
            return observers.observe(backbone.source, backbone.option, stimuli)
        if not backbone.option:
            raise InputError("backbones: name the backbone whose confusion to copy, as in synthetic:confused@siglip.")
        model = Source(parse(backbone.option), self.parameters).scores(stimuli, further=further)
        if model.templates and not model.has_probes:
            raise InputError(f"backbones: {backbone.option} has no scores for the probes, so its confusion is unknown.")
        return observers.confused(model) if model.templates else model

    def release(self) -> None:
        """Free the model's memory. It is loaded again if another design needs it."""
        if self._stored:
            vars(self._stored).pop("encoder", None)

    def record(self) -> dict[str, Any]:
        """What it takes to get the same scores again. Call it after scoring."""
        backbone = self.backbone
        record: dict[str, Any] = {"name": backbone.name, "description": backbone.description}
        if backbone.kind == "file":
            path = Path(backbone.source).expanduser().resolve()
            option = f"@{backbone.option}" if backbone.option else ""
            return record | {"description": f"{path}{option}", "identity": file_sha256(path)}
        if not backbone.is_encoder:
            return record
        about = self._stored.about() if self._stored else next(iter(shipped.records(backbone.preset).values()))["model"]
        if backbone.folder:
            record["description"] = f"{backbone.kind}:{backbone.folder.resolve()}"
        elif not (backbone.preset and backbone.option):
            record["description"] = f"{backbone.kind}:{backbone.source}@{about['weights']}"
        return record | {"identity": about["weights"], "model": about}
