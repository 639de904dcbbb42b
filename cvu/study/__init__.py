"""What is shown and asked: settings → regimes → scenes → pictures and queries. No model is involved.

Start with `settings`, `scenes` and `stimuli`. `designs` derives the further studies.
"""

from cvu.study.settings import (
    FORMAT,
    MAX_OBJECTS_PER_REGIME,
    MAX_TABLE_CELLS,
    PLACEHOLDER,
    RESERVED,
    Seed,
    Study,
    Text,
    is_frozen,
    load_study,
    override,
    paper_study,
    spelled_out,
)

__all__ = [
    "FORMAT",
    "MAX_OBJECTS_PER_REGIME",
    "MAX_TABLE_CELLS",
    "PLACEHOLDER",
    "RESERVED",
    "Seed",
    "Study",
    "Text",
    "is_frozen",
    "load_study",
    "override",
    "paper_study",
    "spelled_out",
]
