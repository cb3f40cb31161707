import numpy as np
import pytest
from PIL import Image

from crossfix.images.storm import crop, flood, haze, recompress, storm


def speckles(width: int = 200, height: int = 150) -> Image.Image:
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    return Image.fromarray(pixels)


def test_the_seed_decides_the_result_and_the_original_is_untouched() -> None:
    image = speckles()
    first, again, other = (storm(image, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()
    assert image.tobytes() == speckles().tobytes()


@pytest.mark.parametrize("seed", range(8))
def test_flood_is_muddy_water_under_an_uneven_line(seed: int) -> None:
    image = speckles()
    after = np.asarray(flood(image, np.random.default_rng(seed)))
    wet = (after != np.asarray(image)).any(axis=2)
    assert not wet[:75].any()
    assert 0.22 < wet.mean() < 0.48
    assert np.ptp(wet.argmax(axis=0)) > 1
    red, green, blue = after[-25:].mean(axis=(0, 1))
    assert red > green > blue


@pytest.mark.parametrize("seed", range(8))
def test_haze_crop_and_recompression_each_lose_something(seed: int) -> None:
    image, rng = speckles(), np.random.default_rng(seed)
    assert 0.54 < np.asarray(haze(image, rng)).std() / np.asarray(image).std() < 0.86
    width, height = crop(image, rng).size
    assert 140 <= width <= 190
    assert 105 <= height <= 143
    assert recompress(image, rng).tobytes() != image.tobytes()


@pytest.mark.parametrize("mode", ["L", "P", "RGBA"])
@pytest.mark.parametrize("size", [(1, 1), (3, 300), (300, 3)])
def test_any_mode_and_shape_comes_back_as_rgb(mode: str, size: tuple[int, int]) -> None:
    assert storm(speckles(*size).convert(mode), np.random.default_rng(0)).mode == "RGB"
