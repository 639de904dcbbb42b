"""The built-in pictures: a drawing for every combination of visible values, in every pose."""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from cvu._io.errors import InputError, unknown
from cvu._io.files import safe_name
from cvu.study.drawing import draw
from cvu.study.pictures.base import PictureSet

if TYPE_CHECKING:
    from cvu.study.settings import Study


class Drawn(PictureSet):
    follows_style = True

    def __init__(self, study: "Study") -> None:
        super().__init__(study)
        variants, style, order = study.style.variants, study.style.id, list(study.style.vocabulary())
        combinations = list(product(*(range(-1, n) for n in study.n_values)))[1:]
        rows = []
        for visible in map(study.describe, combinations):
            # An id lists the visible values in the renderer's order, so that it is the same in every study.
            crop = "-".join([style, *(safe_name(visible[name]) for name in order if name in visible)])
            rows += [(f"{crop}-{variant}" if variants > 1 else crop, variant) for variant in range(variants)]
        self.crops = pd.DataFrame(rows, columns=["crop", "variant"])
        self.shown = self.made_from = np.array(combinations).repeat(variants, axis=0)
        if not self.crops["crop"].is_unique:
            raise InputError("style.palette: a colour has the name of another attribute's value. Rename it.")

    @classmethod
    def vocabulary(cls, study: "Study") -> dict[str, list[str]]:
        drawable = study.style.vocabulary()
        for name, values in study.attributes.items():
            if name not in drawable:
                raise InputError(f"{unknown('attribute', name, drawable)} Other names need `crops`, your own pictures.")
            for value in values:
                if value not in drawable[name]:
                    raise InputError(f"{unknown(name, value, drawable[name])} To reword a value, use `words`.")
        return drawable

    def picture(self, crop: int) -> Image.Image:
        return draw(self.study.style, self.study.describe(self.shown[crop]), int(self.crops["variant"].iat[crop]))

    def design_keys(self) -> list[str]:
        return list(self.crops["crop"])
