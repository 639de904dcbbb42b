"""Where a study's pictures come from. A new kind is a `PictureSet` in a file of its own, and a line in `KINDS`."""

from typing import TYPE_CHECKING

from cvu.study.pictures.base import PictureSet
from cvu.study.pictures.drawn import Drawn
from cvu.study.pictures.listed import Listed

if TYPE_CHECKING:
    from cvu.study.settings import Study

KINDS: dict[str, type[PictureSet]] = {"crops": Listed}  # by the key of the study file that asks for them


def kind_of(study: "Study") -> type[PictureSet]:
    return next((kind for key, kind in KINDS.items() if getattr(study, key)), Drawn)
