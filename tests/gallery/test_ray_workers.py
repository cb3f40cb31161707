import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from crossfix import Gallery
from crossfix.errors import GalleryError
from crossfix.gallery import indexing


@pytest.mark.skipif(not find_spec("ray") or sys.platform != "linux", reason="needs Ray and Linux")
def test_ray_builds_the_same_gallery_although_a_worker_is_killed(
    town, tiny_backbone, tmp_path, monkeypatch
):
    monkeypatch.setattr(indexing, "VIEWS_FOR_COMPRESSOR", 8)
    street, model = town / "street.csv", tiny_backbone()
    here = Gallery.build(tmp_path / "here", street=street, model=model)

    # Without this file, Ray's head asks the cloud providers' metadata addresses where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    on_loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    script = Path(__file__).with_name("on_ray.py")
    with TemporaryDirectory() as scratch:  # short, as the paths of sockets must be
        ran = subprocess.run(
            [sys.executable, script, tmp_path / "there", street, model, scratch],
            env=os.environ | on_loopback | {"HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=240,
        )
    assert ran.returncode == 0, ran.stderr
    assert "killed a worker" in ran.stdout

    there = Gallery.open(tmp_path / "there")
    assert _content(there) == _content(here)
    photo = town / "photos" / "0003.jpg"
    assert there.locate(photo).rows() == here.locate(photo).rows()


def _content(gallery):
    views = gallery.store.views_by_id(gallery.locator.index.street.views)
    vectors = [path.read_bytes() for path in gallery.store.index_folder.iterdir()]
    return gallery.store.references(), views, vectors


def test_without_ray_the_message_says_how_to_get_it(flat_table, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(GalleryError, match=r"pip install '\.\[ray\]'"):
        Gallery.build(tmp_path / "gallery", street=flat_table(), ray="auto")
