"""Make this folder's pictures and captions, and their frozen list, from Debian's package:

apt-get download tuxpaint-stamps-default=2022.06.04-1
dpkg -x tuxpaint-stamps-default_2022.06.04-1_all.deb unpacked
python data/objects/choose.py unpacked
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from PIL import Image

from cvu._io.cells import to_csv
from cvu.photos.folder import SHIPPED, SHIPPED_LIST, load_photo, read_album

SIDE = 224
SMALLEST = 128  # pixels on the longer side. A smaller picture has little texture to hide.
KINDS = {"animals", "clothes", "food", "hobbies", "household", "medical", "plants", "sports", "vehicles"}
# Model-labelled, from contact sheets and before any scoring: drawings, and pictures that may be.
NOT_PHOTOGRAPHS = (
    "animals/insects/fly.png",
    "animals/mammals/hedgehog.png",
    "clothes/*",
    "food/pizza.png",
    "household/dishes/glass.png",
    "medical/tooth.png",
    "vehicles/7spoke256.png",
    "vehicles/auto/*",
    "vehicles/emergency/sedan_police.png",
    "vehicles/race/indycar.png",
    "vehicles/ship/chineseJunk.png",
)


def is_chosen(file: Path, name: Path) -> bool:
    is_drawn = "cartoon" in name.parts or file.with_suffix(".svg").exists() or any(map(name.match, NOT_PHOTOGRAPHS))
    has_caption = file.with_suffix(".txt").exists()
    return name.parts[0] in KINDS and has_caption and not is_drawn and max(Image.open(file).size) >= SMALLEST


def main(unpacked: Path) -> None:
    stamps, rows = unpacked / "usr/share/tuxpaint/stamps", []
    for file in sorted(stamps.rglob("*.png")):
        if is_chosen(file, name := file.relative_to(stamps)):
            saved = SHIPPED / "pictures" / "-".join(name.parts)
            saved.parent.mkdir(exist_ok=True)
            load_photo(file, SIDE).save(saved, optimize=True)  # at its final size, so no Pillow resamples it again
            caption = file.with_suffix(".txt").read_text("utf-8").splitlines()[0]  # the other lines translate it
            rows.append((f"pictures/{saved.name}", caption))
    (SHIPPED / "metadata.csv").write_bytes(to_csv(pd.DataFrame(rows, columns=["file_name", "caption"])))
    for notice in ("copyright", "changelog.gz"):
        shutil.copyfile(unpacked / "usr/share/doc/tuxpaint-stamps-default" / notice, SHIPPED / notice)
    frozen = [(photo.name, photo.caption, photo.pixels) for photo in read_album(None, SIDE).photos]
    SHIPPED_LIST.write_bytes(to_csv(pd.DataFrame(frozen, columns=["file_name", "caption", "pixels"])))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
