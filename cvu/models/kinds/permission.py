"""Whether a backbone that pays for each pair may start on some pictures, and the command that would start it.

It may need hours, or cost money. Pictures that the user brings are a request to score them. Those that a notebook of
ours brings along are not, so they wait for `cvu score`.
"""

import json
import shlex

from cvu._io.errors import as_argument
from cvu.backbones.names import Backbone
from cvu.parameters import Parameters
from cvu.study.designs import to_score
from cvu.study.stimuli import Stimuli


def may_start(parameters: Parameters, stimuli: Stimuli) -> bool:
    if parameters.may_score == "the study":
        return not _our_design(parameters, stimuli)
    return parameters.may_score == "everything"


def command_to_start(backbone: Backbone, parameters: Parameters, stimuli: Stimuli) -> str:
    design = _our_design(parameters, stimuli)
    words = ["cvu", "score", *design, "-p", "backbones", as_argument(backbone.wrapper_prefixes + backbone.description)]
    relevant = {"study", "base", "precision", "device", "batch_size"}
    if not design:  # ours are scored under T1 alone
        relevant |= {"template", "wordings"}
    for name, value in parameters.model_dump(mode="json", include=relevant, exclude_defaults=True).items():
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
        words += ["-p", name, shlex.quote(text)]
    return " ".join(words)


def _our_design(parameters: Parameters, stimuli: Stimuli) -> list[str]:
    """The arguments of `cvu score` that name these pictures. There are none if they are the user's own."""
    main = parameters.load_study()
    for name, design in to_score(main).items():
        if stimuli.is_of(design) and design != main:
            return ["--design", shlex.quote(name)]
    return [stimuli.shipped_with_notebook] if stimuli.shipped_with_notebook else []
