"""Read a picture file as an encoder should see it."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cvu._io.errors import InputError
from cvu._io.files import read_bytes

MAX_SIDE = 1024  # larger than any encoder's input


def load_picture(path: Path, background: str) -> Image.Image:
    """Upright, opaque, RGB and square. Padding keeps an encoder's centre crop from cutting the object."""
    content = read_bytes(path)
    try:
        picture = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        picture = picture.convert("RGBA")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{path} is not a readable picture ({reason}). Save it as PNG or JPEG.") from None
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    side = max(picture.size)
    square = Image.new("RGB", (side, side), background)
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2), mask=picture)
    return square
