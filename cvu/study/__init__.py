"""What is shown and asked: settings → regimes → scenes → pictures and queries. No model is involved.

Start with `settings`, `scenes` and `stimuli`. `designs` derives the further studies.
"""

from cvu.study.settings import Study, is_frozen, paper_study

__all__ = ["Study", "is_frozen", "paper_study"]
