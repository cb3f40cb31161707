import base64
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from crossfix.errors import ImageError
from crossfix.images.read import find_images, read_image

# `upright()` stored on its side, with the turn both in the container and in EXIF as phones write
# it. It was encoded with pillow-heif, because pi_heif only decodes.
TURNED_HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAABxQABAAAAAAAAADYAAgAAAAAB+wABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADA"
    "aXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAr"
    "QgEBA3AAAAMAkAAAAwAAAwAeoDCBBZbqSSmubgIaDAgAAAMAyAAAAwAIQGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAAB"
    "AA0ABoAAAAAUaXNwZQAAAAAAAABgAAAAQAAAABBwaXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAAAAAAAAABAAEF"
    "gQIDBIUAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAGJtZGF0AAAAMigBr1iKJA6SX//5mB8j9jtP/kXRDhqh6/O1"
    "/25cU/xg8HrXAyi2Qj0vnaTlOLwhGBeAAAAABkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA"
)


def upright():
    picture = Image.new("RGB", (64, 96), "blue")
    picture.paste("red", (0, 0, 32, 48))
    return picture


def encoded(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def looks_upright(picture):
    same_shape = (picture.mode, picture.size) == ("RGB", (64, 96))
    return same_shape and np.abs(np.asarray(picture, float) - np.asarray(upright())).mean() < 8


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, "FLIP_LEFT_RIGHT"),
        (3, "ROTATE_180"),
        (4, "FLIP_TOP_BOTTOM"),
        (5, "TRANSPOSE"),
        (6, "ROTATE_90"),
        (7, "TRANSVERSE"),
        (8, "ROTATE_270"),
    ],
)
def test_orientation_is_applied_once(kind, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    picture = read_image(encoded(upright().transpose(Image.Transpose[stored]), kind, exif=exif))
    assert looks_upright(picture)
    assert not picture.getexif()


def test_a_turned_heic_is_upright():
    assert looks_upright(read_image(TURNED_HEIC))


def test_broken_tags_do_not_spoil_the_picture():
    assert looks_upright(read_image(encoded(upright(), "PNG", exif=b"Exif\0\0nonsense")))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("CMYK", "JPEG"), ("RGB", "JPEG"), ("P", "PNG"), ("RGB", "WEBP"), ("RGB", "BMP")],
)
def test_colours_are_kept_whatever_the_name(tmp_path, mode, kind):
    path = tmp_path / "photo.HEIC"
    path.write_bytes(encoded(upright().convert(mode), kind))
    assert looks_upright(read_image(path))


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_transparency_shows_white(mode):
    assert read_image(encoded(Image.new(mode, (40, 40)), "PNG")).getpixel((0, 0)) == (255,) * 3


def test_sixteen_bits_are_scaled():
    grey = Image.fromarray(np.full((40, 40), 128 * 257, np.uint16))
    assert read_image(encoded(grey, "PNG")).getpixel((0, 0)) == (128,) * 3


def test_an_animation_gives_its_first_frame():
    later = [Image.new("RGB", (64, 96))]
    assert looks_upright(read_image(encoded(upright(), "GIF", save_all=True, append_images=later)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_at_least_shrinks_but_not_below(kind):
    data = encoded(Image.new("RGB", (1600, 1200)), kind)
    assert 280 <= read_image(data, at_least=280).height < 560
    assert read_image(data, at_least=2000).size == (1600, 1200)


def png_claiming(width, height):
    data = encoded(upright(), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a picture"),
        (encoded(upright(), "JPEG")[:-150], "truncated"),
        (encoded(upright(), "PNG")[:-100], "truncated"),
        (TURNED_HEIC[:-40], "damaged"),
        (encoded(Image.new("RGB", (31, 400)), "PNG"), "31×400"),
        (png_claiming(16_000, 16_000), "250 megapixels"),
        (png_claiming(90_000, 90_000), "250 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, data, cause):
    (tmp_path / "bad.jpg").write_bytes(data)
    with pytest.raises(ImageError, match=rf"bad\.jpg .*{cause}"):
        read_image(tmp_path / "bad.jpg")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ImageError, match=r"gone\.jpg does not exist"):
        read_image(tmp_path / "gone.jpg")


def test_a_folder_lists_every_file_but_litter_and_sidecars(tmp_path):
    listed = ["a/c.heic", "b.JPG", "clip.mp4", "notes.txt", "orphan.xmp", "raw.dng"]
    unlisted = ["._b.JPG", ".cache/d.png", "Thumbs.db", "__MACOSX/b.JPG", "b.xmp", "a/c.heic.xmp"]
    for name in [*listed, *unlisted, "download"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_images([tmp_path / "download", tmp_path, tmp_path / "a/../b.JPG"])
    assert found == [tmp_path / name for name in ["download", *listed]]


def test_links_to_folders_are_followed_once(tmp_path):
    for name in "photos", "card":
        (tmp_path / name).mkdir()
    (tmp_path / "card" / "a.jpg").touch()
    (tmp_path / "photos" / "card").symlink_to(tmp_path / "card")
    (tmp_path / "card" / "back").symlink_to(tmp_path / "photos")
    assert find_images([tmp_path / "photos"]) == [tmp_path / "photos" / "card" / "a.jpg"]


def noisy_jpeg(**options):
    noise = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    return encoded(Image.fromarray(noise), "JPEG", **options)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(options):
    whole = noisy_jpeg(**options)
    for missing in 1, 2:
        assert read_image(whole[:-missing]) == read_image(whole)
    for missing in range(8, 1200, 37):
        with pytest.raises(ImageError, match="truncated"):
            read_image(whole[:-missing])


def test_a_jpeg_that_ends_at_a_restart_marker_is_truncated():
    whole = noisy_jpeg(restart_marker_rows=1)
    with pytest.raises(ImageError, match="truncated"):
        read_image(whole[: whole.rindex(b"\xff\xd1")])


@pytest.mark.parametrize("tags", [{50706: b"\1\4\0\0"}, {254: 1}], ids=["DNG", "NEF"])
def test_a_raw_files_thumbnail_is_not_taken_for_the_photo(tags):
    with pytest.raises(ImageError, match="raw file"):
        read_image(encoded(upright(), "TIFF", tiffinfo=tags))
