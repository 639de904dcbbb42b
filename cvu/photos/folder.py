"""Read a folder of photographs, with captions from its metadata.csv or from the names of its class folders."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from cvu._io import tables
from cvu._io.cells import MISSING, normalise, tidy
from cvu._io.errors import InputError, first_few, not_utf8
from cvu._io.files import DATA, fingerprint, reading, user_path
from cvu._io.images import load_picture
from cvu.study.stimuli import pixel_hash

MAX_PHOTOS = 2000
SHIPPED = DATA / "objects"  # under the GPL, and so in a checkout but not in the wheel
SHIPPED_LIST = DATA / "protocol" / "objects.csv"
_LISTS = [f"metadata.{suffix}" for suffix in ("csv", "tsv", "jsonl", "parquet", "xlsx")]
_CAPTIONS = ("caption", "text", "label")
_LAYOUT = re.compile(r"(test(ing)?|training|val(id(ation)?)?|dev|(jpeg)?images?|imgs?|photos|pictures|annotations)\d*")
_CODE = re.compile(r"[\W\d_]*|n\d{8}")  # no word at all, or one of ImageNet's ids
_GIVE_CAPTIONS = "Name each folder after what it shows, or add a metadata.csv with the columns file_name and caption."
# With some that Pillow cannot read, which have to be named and not passed over.
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff", ".ppm", ".pgm"}
_SUFFIXES |= {".jp2", ".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"}


@dataclass(frozen=True)
class Photo:
    name: str  # its path inside the folder
    caption: str
    pixels: str  # their hash
    picture: Image.Image | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Album:
    """The distinct photographs, by caption and then by content, so that names and layout change no result."""

    folder: Path
    photos: tuple[Photo, ...]
    passed_over: tuple[str, ...] = ()  # a sentence for each kind of picture that is not used

    @property
    def is_shipped(self) -> bool:
        return self.folder is SHIPPED  # a user who names that folder has asked for it

    @property
    def has_pictures(self) -> bool:
        return self.photos[0].picture is not None

    @property
    def digest(self) -> str:
        """By which a repeated run knows that the folder is the same."""
        return fingerprint([(each.caption, each.pixels) for each in self.photos])


def load_photo(file: str | Path, side: int = 224) -> Image.Image:
    """Load a photograph as a cue's function gets it: upright, padded with white to a square, and resized.

    Load a mask in the same way, so that it lines up with its photograph.

    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from cvu import photos
    >>> with TemporaryDirectory() as folder:
    ...     Image.new("RGB", (300, 200), "red").save(f"{folder}/oblong.png")
    ...     photos.load_photo(f"{folder}/oblong.png", 64).size
    (64, 64)
    """
    return load_picture(Path(file), "white", side)


def read_album(folder: str | Path | None, side: int) -> Album:
    """None stands for the shipped objects. An installed copy has only their list."""
    if folder is None and not SHIPPED.is_dir():
        listed = tables.read_table(SHIPPED_LIST, ["file_name", "caption", "pixels"])
        return Album(SHIPPED, tuple(Photo(*row) for row in listed.itertuples(index=False)))
    path = SHIPPED if folder is None else user_path(str(folder))
    if folder == "" or not path.is_dir():
        raise InputError(f"photos: there is no folder '{folder}'.")
    captions, uncaptioned = _captions(path)
    if len(captions) > MAX_PHOTOS:
        raise InputError(f"{path} has over {MAX_PHOTOS:,} photographs, which is the limit. List some in metadata.csv.")
    if undecoded := [name for name, _ in captions if re.search("[\udc80-\udcff]", name)]:
        raise InputError(not_utf8(undecoded[0]))
    texts = {text for _, text in captions}
    codes = sorted(filter(_CODE.fullmatch, texts))
    if len(codes) > len(texts) / 2:
        raise InputError(f"{path} has codes for captions ({first_few(codes)}), and no words. {_GIVE_CAPTIONS}")
    photos, copies = _distinct(path, _loaded(path, _one_spelling(captions), side))
    if len({photo.caption for photo in photos}) < 2:
        raise InputError(f"{path} has only one caption, '{photos[0].caption}'. A search needs two or more.")
    unused = {"without a caption": uncaptioned, "as copies of others": copies}
    notes = [
        f"Pictures passed over {why}: {len(names):,} ({first_few(names)})." for why, names in unused.items() if names
    ]
    return Album(path, tuple(photos), tuple(notes))


def _captions(folder: Path) -> tuple[list[tuple[str, str]], list[str]]:
    """Each file with its caption, and the pictures that have none."""
    with reading(folder):
        inside = {path.name.lower(): path for path in folder.iterdir()}
        if listing := next((inside[name] for name in _LISTS if name in inside), None):
            captions = _listed(listing)
            known = {str((folder / name).resolve()).casefold() for name, _ in captions}
            unlisted = [name for name in _pictures(folder) if str((folder / name).resolve()).casefold() not in known]
            return captions, unlisted
        names = list(_pictures(folder))
        if splits := sorted(each.parent.name for name in _LISTS for each in folder.glob(f"*/{name}")):
            raise InputError(
                f"{folder} has lists of captions in its subfolders ({first_few(splits)}). Give one of those."
            )
    if deep := [name for name in names if name.count("/") > 1]:
        raise InputError(
            f"{folder} has pictures in folders within folders ({first_few(deep)}), so it is unclear which name is the "
            "caption. Give the folder that holds the class folders, or add a metadata.csv with file_name and caption."
        )
    if not any("/" in name for name in names):
        raise InputError(
            f"{folder} has {'no captions for its' if names else 'no'} photographs. Put them in a subfolder for each "
            "class, or list them in a metadata.csv with the columns file_name and caption."
        )
    captions = [(name, name.split("/")[0]) for name in names if "/" in name]
    if parts := sorted({text for _, text in captions if _LAYOUT.fullmatch(text.lower())}):
        raise InputError(f"{folder} has subfolders that are parts of a data set ({first_few(parts)}). {_GIVE_CAPTIONS}")
    return captions, [name for name in names if "/" not in name]


def _pictures(folder: Path, above: Sequence[Path] = ()) -> Iterator[str]:
    """Paths inside the folder, through links too, but without what systems and editors leave behind."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__MACOSX", "@eaDir")):
            continue
        if not path.is_dir():
            yield from [path.name] if path.suffix.lower() in _SUFFIXES else []
        elif path.resolve() not in (parents := [*above, folder.resolve()]):
            yield from (f"{path.name}/{name}" for name in _pictures(path, parents))


def _listed(path: Path) -> list[tuple[str, str]]:
    listing = tables.load(path, [["file_name", name] for name in _CAPTIONS])
    header = [*map(normalise, listing.header)]
    column = next((name for name in _CAPTIONS if name in header), "caption")
    table = tables.select(listing, path, ["file_name", column]).astype(str).fillna("").drop_duplicates()
    names = [Path(name.replace("\\", "/")).as_posix() for name in table["file_name"]]
    problems = {
        "files do not exist": [not (path.parent / name).is_file() for name in names],
        "files have a list or a record in place of one caption": table[column].str.match(r"[\[{(]+ *['\"]").tolist(),
        "files have no caption": [
            tidy(caption) in {"", "None", "null", "[]", "{}", *MISSING} for caption in table[column]
        ],
    }
    for problem, is_wrong in problems.items():
        if wrong := [f"line {line}: '{name}'" for line, name in table["file_name"][is_wrong].items()]:
            raise InputError(f"{path}: {len(wrong):,} {problem} ({first_few(wrong)}).")
    if not names:
        raise InputError(f"{path} has a header but no photographs.")
    return list(zip(names, table[column]))


def _key(caption: str) -> str:
    return normalise(caption).rstrip(".!")


def _one_spelling(captions: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Captions that differ only in case, spaces or a full stop are one caption."""
    spellings = {_key(text): text for text in sorted(tidy(caption) for _, caption in captions)}
    return [(name, spellings[_key(caption)]) for name, caption in captions]


def _loaded(folder: Path, captions: list[tuple[str, str]], side: int) -> list[Photo]:
    photos, damaged = [], []
    for name, caption in captions:
        try:
            picture = load_photo(folder / name, side)
            photos.append(Photo(name, caption, pixel_hash(picture), picture))
        except InputError as error:
            damaged.append((name, error))
    if damaged:
        others = f" {len(damaged) - 1:,} more cannot be read ({first_few([name for name, _ in damaged[1:]], 10)})."
        raise InputError(f"{damaged[0][1]}{others if damaged[1:] else ''}")
    return photos


def _distinct(folder: Path, photos: list[Photo]) -> tuple[list[Photo], list[str]]:
    """The photographs in their order, and the names of the copies."""
    first: dict[str, Photo] = {}
    ordered = sorted(photos, key=lambda photo: (_key(photo.caption), photo.pixels, photo.name))
    pairs = [(first.setdefault(photo.pixels, photo), photo) for photo in ordered]
    if clashes := [f"{a.name}: '{a.caption}', {b.name}: '{b.caption}'" for a, b in pairs if a.caption != b.caption]:
        raise InputError(
            f"{folder} has {len(clashes):,} photographs a second time under another caption ({first_few(clashes)}). "
            "Keep one caption for each."
        )
    return list(first.values()), [b.name for a, b in pairs if a.name != b.name]
