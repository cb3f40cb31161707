import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from crossfix.errors import ImageError
from crossfix.images import video
from crossfix.images.exif import read_metadata
from crossfix.images.read import read_image
from crossfix.images.video import is_video, read_shots

WIDTH, HEIGHT, RATE = 160, 120, 5


def pan(seed, step, count):
    """Frames that each look `step` pixels further along a strip of synthetic scenery."""
    blobs = np.random.default_rng(seed).integers(0, 256, (15, 200, 3), np.uint8)
    strip = Image.fromarray(blobs).resize((1600, HEIGHT))
    return [strip.crop((n * step, 0, n * step + WIDTH, HEIGHT)) for n in range(count)]


def film(path, frames):
    if path.suffix in (".gif", ".webp"):
        frames[0].save(path, save_all=True, append_images=frames[1:], duration=1000 // RATE)
        return path
    codec = {".webm": "VP80", ".avi": "MJPG"}.get(path.suffix, "mp4v")
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), RATE, frames[0].size)
    for frame in frames:
        writer.write(np.asarray(frame)[..., ::-1].copy())
    writer.release()
    return path


def times(shots):
    return [[frame.seconds for frame in shot] for shot in shots]


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second)).mean()


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".webm", ".avi", ".gif", ".webp"])
def test_cuts_part_the_shots_whatever_the_format_or_name(tmp_path, suffix):
    frames = pan(0, 2, 5) + pan(1, 2, 5)
    path = film(tmp_path / f"a{suffix}", frames).rename(tmp_path / "clip %03d é.jpg")
    assert is_video(path)
    [first], [second] = shots = read_shots(path)
    assert first.seconds < 1 <= second.seconds
    assert difference(second.image, frames[round(second.seconds * RATE)]) < 12
    assert times(read_shots(path.read_bytes())) == times(shots)


def test_a_pan_is_one_shot_that_leaves_no_gap(tmp_path):
    [seconds] = times(read_shots(film(tmp_path / "a.mp4", pan(0, 20, 40))))
    lefts = np.array(seconds) * RATE * 20
    assert len(lefts) <= 12
    assert np.diff([-WIDTH / 2, *lefts, 780 + WIDTH / 2]).max() < WIDTH


def test_a_still_camera_gives_its_sharpest_frame(tmp_path):
    [sharp] = pan(0, 0, 1)
    frames = [sharp.filter(ImageFilter.GaussianBlur(abs(n - 4) / 2)) for n in range(8)]
    assert times(read_shots(film(tmp_path / "a.avi", frames))) == [[0.8]]


def test_a_caption_hides_no_cut_and_black_frames_are_no_shot(tmp_path):
    frames = pan(0, 2, 3) + pan(1, 2, 3)
    for frame in frames:
        ImageDraw.Draw(frame).text((4, 4), "LIVE: STORM 24", "white", font_size=20, stroke_width=1)
    black = [Image.new("RGB", (WIDTH, HEIGHT))] * 3
    assert len(read_shots(film(tmp_path / "a.mp4", black + frames + black))) == 2
    with pytest.raises(ImageError, match="blank"):
        read_shots(film(tmp_path / "b.mp4", black))


def test_the_number_of_frames_is_bounded(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(video, "MAX_FRAMES", 3)
    [seconds] = times(read_shots(film(tmp_path / "a.mp4", pan(0, 40, 15))))
    assert len(seconds) == 3
    assert seconds[-1] - seconds[0] > 2
    slides = [frame for seed in range(5) for frame in pan(seed, 0, 2 + seed)]
    assert len(read_shots(film(tmp_path / "b.mp4", slides))) == 3
    assert "2 shortest are left out" in caplog.text


def test_a_turned_video_is_upright(tmp_path):
    [upright] = pan(0, 0, 1)
    content = film(tmp_path / "a.mp4", [upright.rotate(90, expand=True)] * 2).read_bytes()
    matrix = content.index(b"tkhd") + 44
    turn = struct.pack(">5i", 0, 2**16, 0, -(2**16), 0)
    [[frame]] = read_shots(content[:matrix] + turn + content[matrix + len(turn) :])
    assert difference(frame.image, upright) < 8


def test_pictures_and_playlists_are_no_videos(tmp_path):
    clip = film(tmp_path / "a.mp4", pan(0, 2, 2))
    for name in "a.gif", "a.avif", "a.jpg":
        pan(0, 0, 1)[0].save(tmp_path / name)
        assert not is_video(tmp_path / name)
    assert not is_video(tmp_path / "missing.mp4")
    for text in "ffconcat version 1.0\nfile a.mp4\n", "#EXTM3U\n#EXTINF:1,\na.mp4\n":
        (playlist := tmp_path / "list.mp4").write_text(text)
        assert not is_video(playlist)
        with pytest.raises(ImageError):
            read_shots(playlist)
    with pytest.raises(ImageError, match="is a video"):
        read_image(clip)


def test_broken_and_oversized_videos_are_refused(tmp_path, monkeypatch):
    whole = film(tmp_path / "a.mp4", pan(0, 2, 15))
    (tmp_path / "cut.mp4").write_bytes(whole.read_bytes()[:2000])
    with pytest.raises(ImageError, match=r"cut\.mp4 is damaged"):
        read_shots(tmp_path / "cut.mp4")
    monkeypatch.setattr(video, "MAX_SECONDS", 1)
    for path in whole, film(tmp_path / "a.gif", pan(0, 2, 15)):
        with pytest.raises(ImageError, match="over the limit"):
            read_shots(path)
    monkeypatch.setattr(video, "MAX_ANIMATION_PIXELS", WIDTH * HEIGHT)
    with pytest.raises(ImageError, match="all of its frames"):
        read_shots(tmp_path / "a.gif")
    monkeypatch.setattr(video, "MAX_FRAME_PIXELS", 10_000)
    with pytest.raises(ImageError, match="160×120"):
        read_shots(whole)


def box(name, content):
    return struct.pack(">I", len(content) + 8) + name + content


@pytest.mark.parametrize(
    ("tags", "day"),
    [
        (box(b"udta", box(b"\xa9xyz", b"\0\x12\x15\xc7+26.5000-081.7500/")), "2022-09-29"),
        (box(b"meta", b"+26.5000-081.7500+002.1/\0\0\0002022-09-28T22:00:00-0400"), "2022-09-28"),
        (
            box(b"udta", box(b"loci", bytes(6) + b"x\0\0" + struct.pack(">ii", -5357568, 1736704))),
            "2022-09-29",
        ),
    ],
    ids=["Android", "iPhone", "3GPP"],
)
def test_a_videos_position_and_date(tags, day):
    header = box(b"mvhd", struct.pack(">III", 0, 3747261600, 0))
    content = (
        box(b"ftyp", b"mp42\0\0\0\0") + box(b"mdat", b"+11.1+22.2") + box(b"moov", header + tags)
    )
    found = read_metadata(content)
    assert (str(found.position), found.date) == ("26.500000, -81.750000", day)


def test_a_webms_position_and_date():
    created = b"Da\x88" + struct.pack(">q", 686052000 * 10**9)
    found = read_metadata(b"\x1aE\xdf\xa3" + created + b"LOCATIOND\x87\x92+26.5000-081.7500/")
    assert (str(found.position), found.date) == ("26.500000, -81.750000", "2022-09-28")


def test_real_videos(shared):
    turned, unplaced = shared / "videos" / "meta.mp4", shared / "videos" / "ftyp3gp5.mp4"
    assert str(read_metadata(turned).position) == "27.293900, 112.693200"
    assert read_metadata(unplaced).position is None
    assert read_shots(unplaced)[0][0].image.size == (720, 1280)
