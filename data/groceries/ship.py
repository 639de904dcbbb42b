"""Write the SigLIPs' scores of the sample to data/scores, from the folder that choose.py makes:

python data/groceries/ship.py groceries
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from cvu._io.files import sha256, to_json
from cvu.backbones.opening import open_all
from cvu.backbones.shipped import FORMAT, SCORES
from cvu.parameters import Parameters
from cvu.photos.folder import read_album
from cvu.photos.pruned_encoder import PrunedEncoder
from cvu.photos.pruning import SIDE, prune_all


def main(folder: Path) -> None:
    album, scorers = read_album(folder, SIDE), open_all(Parameters())
    found, _ = prune_all(scorers, album)
    for scorer in scorers:
        (table, example), path = found[scorer.backbone.name], SCORES / scorer.backbone.preset / "pruning"
        content = table.to_parquet(index=False, compression="zstd")
        about = PrunedEncoder(scorer.backbone, scorer.parameters).about()
        record = {"format": FORMAT, "sha256": sha256(content), "model": about, "crops": {}}
        path.with_suffix(".parquet").write_bytes(content)
        path.with_suffix(".json").write_bytes(to_json(record))
        np.savez_compressed(path, example=example)
    shown = Path(album.photos[len(album.photos) // 2].name)
    shutil.copyfile(folder / shown, Path(__file__).with_name(shown.name))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
