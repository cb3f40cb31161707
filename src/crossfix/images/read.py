"""Find picture files and read them as a person sees them."""

import io
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from crossfix.errors import ImageError

MAX_PIXELS = 250_000_000
MAX_BYTES = 1_000_000_000
MIN_SIDE = 32
EXTENSIONS = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg"}
    | {".png", ".tif", ".tiff", ".webp"}
)

# Only photo formats: Pillow would hand a PostScript file to Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# What Pillow's decoders raise on damaged data.
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)

pi_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is below a 200 megapixel phone photo
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(source: Path | bytes, *, at_least: int | None = None) -> Image.Image:
    """The upright RGB picture, without its metadata.

    `at_least` is the short side that the caller needs. A larger picture may then come back
    smaller, but never below that size.
    """
    with open_image(source) as image:
        if min(image.size) < MIN_SIDE:
            raise ImageError(
                f"{_name(source)} is only {image.width}×{image.height} pixels: use a copy of at "
                f"least {MIN_SIDE} a side."
            )
        if at_least:
            image.draft(None, (at_least, at_least))
        image.load()
        # Read after loading: the HEIF and TIFF decoders turn the picture and clear the tag.
        turn = _turn(image)
        picture = _rgb(image)
    if at_least and (factor := min(picture.size) // at_least) > 1:
        picture = picture.reduce(factor)
    if turn is not None:
        picture = picture.transpose(turn)
    picture.info = {}
    return picture


@contextmanager
def open_image(source: Path | bytes) -> Iterator[Image.Image]:
    """Open a picture without decoding it. Failures, in the block too, become ImageError."""
    name = _name(source)
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else _open(Path(source)) as file:
            if not file.read(1):
                raise ImageError(f"{name} is empty: copy or download it again.")
            with Image.open(file, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield image
    except UnidentifiedImageError:
        raise ImageError(
            f"{name} is not a picture, or is damaged: use a whole JPEG, PNG, WebP or HEIC file."
        ) from None
    except Image.DecompressionBombError:
        raise ImageError(
            f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels: use a smaller copy."
        ) from None
    except DAMAGE as error:
        raise ImageError(
            f"{name} is truncated or damaged ({str(error).strip()}): copy or download it again."
        ) from error


def read_bytes(path: Path) -> bytes:
    """The content of a picture file."""
    with _open(path) as file:
        return file.read()


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Each named file, and the pictures in each folder and below it, once and in order."""
    found: dict[str, Path] = {}
    for path in paths:
        for file in sorted(_pictures_in(path)) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _open(path: Path) -> io.BufferedReader:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ImageError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB: shrink it.")
        return path.open("rb")
    except FileNotFoundError:
        raise ImageError(f"{path} does not exist: check the path.") from None
    except OSError as error:
        raise ImageError(f"{path} cannot be opened ({error.strerror}): check the path.") from None


def _pictures_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in EXTENSIONS)


def _name(source: Path | bytes) -> str:
    return "The file" if isinstance(source, bytes) else str(source)


def _turn(image: Image.Image) -> Image.Transpose | None:
    with suppress(*DAMAGE):  # broken tags are no reason to refuse good pixels
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to white
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = next((top for top in (1, 255, 4095, 65535) if values.max() <= top), values.max())
        image = Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image.convert("RGB")
