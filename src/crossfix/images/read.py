"""Find picture files and read them as a person sees them."""

import io
import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from crossfix.errors import ImageError

MAX_PIXELS = 250_000_000
MAX_BYTES = 1_000_000_000
MIN_SIDE = 32

# Only photo formats: Pillow would hand a PostScript file to Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
_ORIENTATIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# What Pillow's decoders raise on damaged data.
DECODER_ERRORS = (
    OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, IndexError, struct.error,
)  # fmt: skip

# The start of a self-contained movie: MP4 or MOV, older QuickTime, WebM or Matroska, and AVI.
_MOVIE = re.compile(rb"\0...ftyp|....(?:moov|mdat|wide|free)|\x1aE\xdf\xa3|RIFF....AVI ", re.DOTALL)
# HEIC, AVIF and Canon's raw files start as an MP4 does, and differ in these brands.
_STILL_BRANDS = re.compile(rb"mif[12]|msf1|hei[cxms]|avi[fs]|crx ")
# Besides these, operating systems leave files and folders whose names start with a dot.
_LITTER = {
    "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "$recycle.bin",
    "system volume information",
}  # fmt: skip

pi_heif.register_heif_opener()  # type: ignore[attr-defined]
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is below a 200 megapixel phone photo
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(source: Path | bytes, *, at_least: int | None = None) -> Image.Image:
    """Read the upright RGB picture, without its metadata.

    Args:
        source: A picture's path or content. An animation gives its first frame.
        at_least: The short side that the caller needs. A larger picture may then come back
            smaller, but never below that size.

    Raises:
        ImageError: The file is missing, damaged, no picture, or outside the limits.
    """
    try:
        picture, orientation = _decode(source, at_least)
    except ImageError:
        if (completed := _with_end_marker(source)) is None:
            raise
        picture, orientation = _decode(completed, at_least)
    if at_least and (factor := min(picture.size) // at_least) > 1:
        picture = picture.reduce(factor)
    if orientation is not None:
        picture = picture.transpose(orientation)
    picture.info = {}
    return picture


@contextmanager
def open_image(source: Path | bytes) -> Iterator[Image.Image]:
    """Open a picture without decoding it. Failures, in the block too, become ImageError."""
    name = display_name(source)
    try:
        with open_file(source) as file:
            if not file.read(1):
                raise ImageError(f"{name} is empty: copy or download it again.")
            with Image.open(file, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                if _is_camera_raw(image):
                    raise ImageError(f"{name} is a camera's raw file: export it as a JPEG.")
                yield image
    except UnidentifiedImageError:
        if is_movie(source):
            raise ImageError(
                f"{name} is a video, where a picture is needed: save a frame of it."
            ) from None
        raise ImageError(
            f"{name} is not a picture, or is damaged: use a whole JPEG, PNG, WebP or HEIC file."
        ) from None
    except Image.DecompressionBombError:
        raise ImageError(
            f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels: use a smaller copy."
        ) from None
    except DECODER_ERRORS as error:
        raise ImageError(
            f"{name} is truncated or damaged ({str(error).strip()}): copy or download it again."
        ) from error


def open_file(source: Path | bytes) -> BinaryIO:
    """Open a file of at most `MAX_BYTES` for reading. Failures become ImageError."""
    if isinstance(source, bytes):
        return io.BytesIO(source)
    path = Path(source)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ImageError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB: shrink it.")
        if path.is_fifo():  # opening it would wait for ever
            raise ImageError(f"{path} is a pipe: save its content as a file.")
        return path.open("rb")
    except FileNotFoundError:
        raise ImageError(f"{path} does not exist: check the path.") from None
    except OSError as error:
        raise ImageError(f"{path} cannot be opened ({error.strerror}): check the path.") from None


def check_picture(path: Path) -> None:
    """Raise ImageError unless the file starts as a picture does. Nothing is decoded."""
    with open_image(path):
        pass


def read_bytes(path: Path) -> bytes:
    """The content of a picture file."""
    with open_file(path) as file:
        return file.read()


def is_movie(source: Path | bytes) -> bool:
    """Whether the content starts as an MP4, MOV, WebM, Matroska or AVI file does."""
    with open_file(source) as file:
        start = file.read(64)
    brands = start[8 : int.from_bytes(start[:4])] if start[4:8] == b"ftyp" else b""
    return bool(_MOVIE.match(start)) and not _STILL_BRANDS.search(brands)


def find_images(paths: Iterable[Path]) -> list[Path]:
    """List each named file, and the files in each folder and below it, once and in order.

    Only system litter and XMP sidecars are left out. A name does not tell what a file holds, so
    it is for the reader to refuse, and the caller to report, whatever is no picture or video.
    """
    found: dict[str, Path] = {}
    for path in paths:
        for file in sorted(_files_in(path, set())) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def has_picture_extension(path: Path) -> bool:
    """Whether a file is named as a picture is."""
    return Image.registered_extensions().get(path.suffix.lower()) in (*_FORMATS, "MPO")


def sidecar_names(name: str) -> list[str]:
    """The names that a file's XMP sidecar can have, the most specific first."""
    return [base + suffix for base in (name, Path(name).stem) for suffix in (".xmp", ".XMP")]


def display_name(source: Path | bytes) -> str:
    """What a message calls the source."""
    return "The file" if isinstance(source, bytes) else str(source)


def to_rgb(image: Image.Image) -> Image.Image:
    """Convert any mode to RGB, with transparency shown as white."""
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to white
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = next((top for top in (1, 255, 4095, 65535) if values.max() <= top), values.max())
        image = Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image.convert("RGB")


def _decode(
    source: Path | bytes, at_least: int | None
) -> tuple[Image.Image, Image.Transpose | None]:
    """The RGB pixels, and the transposition that makes them upright."""
    with open_image(source) as image:
        if min(image.size) < MIN_SIDE:
            raise ImageError(
                f"{display_name(source)} is only {image.width}×{image.height} pixels: use a copy "
                f"of at least {MIN_SIDE} a side."
            )
        if at_least:
            image.draft(None, (at_least, at_least))
        image.load()
        # The tag is read after loading, since the HEIF and TIFF decoders apply and clear it.
        orientation = None
        with suppress(*DECODER_ERRORS):  # broken tags are no reason to refuse good pixels
            orientation = _ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
        return to_rgb(image), orientation


def _with_end_marker(source: Path | bytes) -> bytes | None:
    """The completed content of a JPEG that lacks nothing but its end marker, or else None.

    The decoder makes up whatever is missing before an end marker. So the file is decoded with two
    different fillers: only if all of its pixels were there does the filler make no difference.
    """
    with suppress(ImageError), open_file(source) as file:
        if file.read(2) == b"\xff\xd8":
            content = b"\xff\xd8" + file.read().removesuffix(b"\xff")
            # The restart markers make the noise count even if the file ends just before one.
            noise = b"".join(b"\xa5" * 16 + bytes([0xFF, 0xD0 + n % 8]) for n in range(9))
            plain, filled = (
                _decode(content + filler + b"\xff\xd9", None)[0] for filler in (b"", noise)
            )
            return content + b"\xff\xd9" if plain == filled else None
    return None


def _is_camera_raw(image: Image.Image) -> bool:
    """Whether it is a DNG or a maker's raw file, of which Pillow would read only a thumbnail."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return False
    is_thumbnail = image.tag_v2.get(ExifTags.Base.NewSubfileType) == 1
    return is_thumbnail or ExifTags.Base.DNGVersion in image.tag_v2


def _files_in(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Links to folders are followed, each once. A folder that cannot be listed counts as a file."""
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder
        return
    sidecars = {
        name
        for entry in entries
        if entry.suffix.lower() != ".xmp"
        for name in sidecar_names(entry.name)
    }
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _LITTER or entry.name in sidecars:
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in visited:
            yield from _files_in(entry, visited)
