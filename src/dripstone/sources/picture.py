"""Images. One that every provider takes goes as it is, and any other is converted."""

import io
from collections.abc import Iterator
from functools import partial

from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError

from dripstone.media import Image
from dripstone.sources.content import Page
from dripstone.sources.file import File

MAX_PIXELS = 80_000_000
_TOO_LARGE = f"It has over {MAX_PIXELS:,} pixels.", "make it smaller"
_LONGEST_SIDE = 4000  # of a converted image; providers refuse or shrink much larger ones
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF")
_ORIENTATION = 0x0112  # the EXIF tag


def read(file: File) -> Iterator[Page]:
    try:
        picture = Pillow.open(io.BytesIO(file.data))
    except Pillow.DecompressionBombError, Pillow.DecompressionBombWarning:
        raise file.error(*_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise file.error("It is a damaged image.", "save it again") from None
    # A TIFF's frames are pages. Other formats' frames are an animation or a preview.
    count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
    file.require_pages(count)
    for at in range(count):
        picture.seek(at)
        label = f"page {at + 1}" if count > 1 else ""
        if picture.width * picture.height > MAX_PIXELS:
            raise file.error(*_TOO_LARGE, where=label)
        yield Page("", label=label, scan=partial(_draw, file, at, label))


def size_of(data: bytes) -> tuple[int, int]:
    """Its width and height, or zeros if it cannot be read."""
    try:
        return Pillow.open(io.BytesIO(data), formats=_FORMATS).size
    except Exception:  # damage raises errors of every kind
        return 0, 0


def encoded(picture: Pillow.Image, name: str) -> Image:
    """As PNG if it is black and white, and otherwise as JPEG, which is far smaller for scans."""
    buffer = io.BytesIO()
    flat = flattened(picture)
    flat.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    flat.save(buffer, "PNG" if picture.mode == "1" else "JPEG", quality=90)
    return Image(buffer.getvalue(), name=name)


def flattened(picture: Pillow.Image) -> Pillow.Image:
    """With eight bits to a colour, on white paper."""
    if picture.mode.startswith("I"):  # converting would clip sixteen bits, not scale them
        return picture.convert("I").point(lambda value: value / 256).convert("L")
    if picture.has_transparency_data:
        paper = Pillow.new("RGBA", picture.size, "white")
        picture = Pillow.alpha_composite(paper, picture.convert("RGBA"))
    return picture.convert("L" if picture.mode in ("1", "L") else "RGB")


def _draw(file: File, at: int, label: str) -> Image:
    with file.reporting_damage(label):
        picture = Pillow.open(io.BytesIO(file.data))
        picture.seek(at)
        # A camera may store a photo on its side with a tag to say so, which models ignore.
        if Image.type_of(file.data) and picture.getexif().get(_ORIENTATION, 1) == 1:
            picture.load()  # so that damage is named here, and not by the provider
            return Image(file.data, name=file.name)
        return encoded(ImageOps.exif_transpose(picture), file.name)
