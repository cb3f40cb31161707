import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from crossfix.errors import FingerprintError
from crossfix.triage import reposts
from crossfix.triage.fingerprint import Fingerprint, fingerprint, fingerprint_frames, read_photo
from crossfix.triage.reposts import Reposts


def scene(seed):
    """Clouds of every size, as in a photo."""
    rng = np.random.default_rng(seed)
    layers = [
        Image.fromarray(rng.integers(0, 255, (3 * n, 4 * n, 3), np.uint8)).resize((400, 300))
        for n in (2, 5, 12, 30)
    ]
    return Image.fromarray(np.mean(layers, axis=0).astype(np.uint8))


def resized(image):
    return image.resize((image.width * 3 // 5, image.height * 3 // 5))


def recompressed(image):
    image.save(file := io.BytesIO(), "JPEG", quality=30)
    return read_photo(file.getvalue())


def cropped(image):
    return image.crop((90, 20, 380, 230))


def lettered(image):
    ImageDraw.Draw(image := image.copy()).text(
        (10, 10), "SHARE THIS NOW", "white", font_size=34, stroke_width=2, stroke_fill="black"
    )
    return image


def banded(image):
    return lettered(ImageOps.expand(image, (0, 90, 0, 90), "black"))


def combined(image):
    return recompressed(resized(lettered(cropped(image))))


def notice(seed):
    rng, draw = (
        np.random.default_rng(seed),
        ImageDraw.Draw(page := Image.new("RGB", (448, 336), "white")),
    )
    draw.text(
        (12, 10), "County Emergency Office\n@county · Official account", "black", font_size=24
    )
    for top in 120, 190:
        draw.text((12, top), "".join(rng.choice(list("aeghklmnorst  "), 36)), "black", font_size=20)
    draw.text((12, 270), "Reply      Repost      Like\nShare      Bookmark", "black", font_size=22)
    return page


def index(images):
    known = Reposts()
    for key, image in enumerate(images):
        known.add(key, fingerprint(image))
    return known


@pytest.fixture(scope="module")
def known():
    return index(map(scene, range(6)))


@pytest.mark.parametrize("edit", [resized, recompressed, cropped, lettered, banded, combined])
def test_a_repost_is_found_and_a_stranger_is_not(known, edit):
    assert known.original_of(fingerprint(edit(scene(3)))) == 3
    assert known.original_of(fingerprint(edit(scene(99)))) is None


def test_the_whole_picture_is_found_from_its_crop():
    assert index([cropped(scene(0))]).original_of(fingerprint(scene(0))) == 0


@pytest.mark.parametrize("template", [lettered, banded])
def test_memes_on_one_template_stay_apart(template):
    assert index([template(scene(0))]).original_of(fingerprint(template(scene(1)))) is None


def test_notices_on_one_template_stay_apart_but_their_copies_are_found():
    known = index(map(notice, range(3)))
    assert known.original_of(fingerprint(notice(3))) is None
    assert known.original_of(fingerprint(recompressed(notice(2)))) == 2


def test_the_first_of_many_copies_is_named_after_few_comparisons(monkeypatch):
    copies = [scene(0).crop((60 + step, 0, 400, 300)) for step in range(25)]
    known, compared = index([lettered(scene(0)), *copies]), []
    sought = fingerprint(copies[-1])
    assert known.original_of(sought) == 0
    monkeypatch.setattr(reposts, "same_picture", lambda *pair: compared.append(pair))
    known.original_of(sought)
    assert len(compared) <= 20


@pytest.mark.parametrize("size", [(32, 32), (9000, 32), (32, 9000)])
def test_blank_pictures_match_only_their_exact_copies(size):
    known = index([Image.new("RGB", size, "white")])
    assert known.original_of(fingerprint(Image.new("RGB", size, "white"))) == 0
    assert known.original_of(fingerprint(Image.new("RGB", size, "black"))) is None


def test_real_reposts_are_found_and_other_floods_are_not(shared):
    photos = [
        read_photo(shared / "social" / "photos" / f"{n:03}.jpg") for n in (3, 32, 184, 141, 14, 27)
    ]
    known = index(photos[:2])
    assert [known.original_of(fingerprint(one)) for one in photos[2:]] == [0, 1, None, None]


STORED = fingerprint(scene(0))


def test_a_fingerprint_is_small_and_reads_back():
    assert len(STORED) < 6000
    assert bytes(Fingerprint.parse(STORED)) == STORED


@given(st.integers(0, len(STORED) - 1), st.integers(1, 255))
def test_any_damage_to_a_fingerprint_is_noticed(at, flipped):
    for damaged in STORED[:at], STORED[:at] + bytes([STORED[at] ^ flipped]) + STORED[at + 1 :]:
        with pytest.raises(FingerprintError, match="triage its photo again"):
            Reposts().add("key", damaged)


def test_a_screenshot_repeats_its_photo_and_its_own_earlier_fingerprint():
    page = ImageOps.pad(notice(0), (900, 700), color="white", centering=(0, 0))
    page.paste(scene(0), (450, 220))
    bundle = fingerprint_frames([page])
    assert index([scene(1), scene(0)]).original_of(bundle) == 1
    assert index([scene(1), page]).original_of(bundle) == 1


BUNDLE = fingerprint_frames([scene(0), scene(1)])


@given(st.integers(0, len(BUNDLE) - 1), st.integers(1, 255))
def test_any_damage_to_a_bundle_is_noticed(at, flipped):
    for damaged in BUNDLE[:at], BUNDLE[:at] + bytes([BUNDLE[at] ^ flipped]) + BUNDLE[at + 1 :]:
        with pytest.raises(FingerprintError):
            Reposts().add("key", damaged)
