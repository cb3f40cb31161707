"""How a picture's tags and pixels decide the views that are cut from its copy."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from crossfix.gallery import imagery
from crossfix.sources.local import local_pictures

WIDTH, HEIGHT = 1440, 720
AZIMUTH, ELEVATION = np.meshgrid(
    (np.arange(WIDTH) + 0.5) / 4 - 180, 90 - (np.arange(HEIGHT) + 0.5) / 4
)


def sphere(elevation=ELEVATION):
    """Red tells the direction, and green is on above the horizon."""
    bands = 128 + AZIMUTH * 2 / 3, 255 * (elevation > 0), np.full_like(AZIMUTH, 200)
    return Image.fromarray(np.dstack(bands).astype(np.uint8))


def crop_tags(left, top, width, height):
    return {
        "FullPanoWidthPixels": WIDTH,
        "FullPanoHeightPixels": HEIGHT,
        "CroppedAreaLeftPixels": left,
        "CroppedAreaTopPixels": top,
        "CroppedAreaImageWidthPixels": width,
        "CroppedAreaImageHeightPixels": height,
    }


@pytest.fixture
def copied(tmp_path):
    """Copies a picture with GPano tags into a gallery, and gives its heading and views."""

    def copy(image, sidecar=False, **tags):
        tags = {"ProjectionType": "equirectangular", "PoseHeadingDegrees": 90} | tags
        xmp = " ".join(["<a", *(f'GPano:{name}="{value}"' for name, value in tags.items()), "/>"])
        (folder := tmp_path / "street").mkdir()
        image.save(folder / "26.6, -81.8.jpg", xmp=b"" if sidecar else xmp.encode())
        if sidecar:
            (folder / "26.6, -81.8.xmp").write_text(xmp)
        store = SimpleNamespace(image_path=lambda key: tmp_path / f"{key}.jpg")
        reference = imagery.copy_picture(store, *local_pictures(folder), "street")
        views = imagery.views(store, reference.key)
        assert all(imagery.open_copy(store, reference.key, yaw) == views[yaw] for yaw in views)
        return reference.heading, {yaw: np.asarray(view, float) for yaw, view in views.items()}

    return copy


def assert_level(views):
    for view in views.values():
        middle = len(view) // 2
        assert view[middle - 4, :, 1].min() > 200
        assert view[middle + 4, :, 1].max() < 55


@pytest.mark.parametrize(("top", "height"), [(0, 720), (90, 360), (300, 400), (100, 280)])
@pytest.mark.parametrize(("shrink", "sidecar"), [(1, False), (2, True)])
def test_the_horizon_crosses_the_middle_of_each_view(copied, top, height, shrink, sidecar):
    strip = sphere().crop((0, top, WIDTH, top + height)).reduce(shrink)
    heading, views = copied(strip, sidecar, **crop_tags(0, top, WIDTH, height))
    assert (heading, list(views)) == (90, list(imagery.YAWS))
    assert_level(views)


def test_a_partial_panorama_is_viewed_only_where_it_goes(copied):
    heading, views = copied(sphere().crop((600, 200, 1320, 480)), **crop_tags(600, 200, 720, 280))
    assert (heading, len(views)) == (150, 4)
    assert_level(views)
    for yaw, view in views.items():
        seen = (view[len(view) // 2 - 10, 224, 0] - 128) * 3 / 2 + 90
        assert seen == pytest.approx((heading + yaw) % 360, abs=4)
        assert view[:, 2:-2, 2].min() > 100


@pytest.mark.parametrize("tag", ["PosePitchDegrees", "PoseRollDegrees"])
def test_a_tilted_camera_is_levelled(copied, tag):
    """A camera that is pitched up sees a low horizon ahead; rolled clockwise, a low one at left."""
    raised = np.radians(AZIMUTH + (90 if tag == "PoseRollDegrees" else 0))
    horizon = -np.degrees(np.arctan(np.tan(np.radians(15)) * np.cos(raised)))
    assert_level(copied(sphere(ELEVATION - horizon), **{tag: 15})[1])


def test_a_cylinder_counts_its_rows_from_the_horizon(copied):
    tags = crop_tags(0, -260, WIDTH, 400) | {"ProjectionType": "cylindrical"}
    assert_level(copied(sphere().crop((0, 100, WIDTH, 500)), **tags)[1])


@pytest.mark.parametrize(
    ("box", "tags"),
    [
        ((0, 0, WIDTH, HEIGHT), {"UsePanoramaViewer": "False"}),
        ((0, 0, WIDTH, HEIGHT), {"ProjectionType": "rectilinear"}),
        ((0, 300, 280, 400), crop_tags(0, 300, 280, 100)),  # 70° round
        ((0, 200, 400, 500), crop_tags(0, 0, WIDTH, HEIGHT)),  # cropped after it was tagged
    ],
)
def test_some_tagged_pictures_are_flat(copied, box, tags):
    assert list(copied(sphere().crop(box), **tags)[1]) == [None]
