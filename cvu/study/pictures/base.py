"""The picture-set protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

if TYPE_CHECKING:
    from cvu.study.settings import Study


class PictureSet(ABC):
    """The distinct crops of a study, and what each shows. A subclass sets the first three attributes."""

    crops: pd.DataFrame  # a row for each crop, with its id in the column `crop`
    shown: np.ndarray  # [crop, attribute]: the position of the visible value in the vocabulary, or −1
    made_from: np.ndarray  # the same, with the hidden values too where they are known
    files: Sequence[Path] = ()  # what is read, and so must not be overwritten
    origin = "The study"  # for messages
    follows_style = False  # whether another `style` gives other objects

    def __init__(self, study: "Study") -> None:
        self.study = study

    @classmethod
    def vocabulary(cls, study: "Study") -> Mapping[str, Sequence[str]]:
        """Every attribute and value that this kind can show. It raises if the study asks for another."""
        return study.attributes

    @abstractmethod
    def picture(self, crop: int) -> Image.Image:
        """A square RGB picture."""

    @abstractmethod
    def design_keys(self) -> list[str]:
        """What each crop is meant to be. Unlike its pixels, this is the same under every Pillow."""
