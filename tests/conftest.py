import os
import runpy
import shutil
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import settings

from crossfix import Gallery
from crossfix.cli import main
from crossfix.demo.dataset import write_town
from crossfix.work import log

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("quick")

# The cores are busy with the other worker, so that further threads of these libraries only spin.
for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ.setdefault(name, "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of real images and tables, which not every checkout has beside it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives a folder that a function has filled, once for all the workers of this run."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (done := root / f"{name}.done").exists():
                fill(root / name)
                done.touch()
        return root / name

    return folder


@pytest.fixture(scope="session", autouse=True)
def own_cache(made_once):
    """Converted models go to a folder of the tests' own."""
    os.environ["CROSSFIX_CACHE"] = str(made_once("cache", Path.mkdir))


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """Makes a small, randomly initialised backbone of a transformers family, in a folder."""
    import torch
    from transformers import AutoConfig, AutoModel

    @cache
    def make(family="dinov2", seed=0):
        torch.manual_seed(seed)
        sizes = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2}
        sizes |= {"intermediate_size": 128} if family == "dinov3_vit" else {"patch_size": 14}
        registers = {} if family == "dinov2" else {"num_register_tokens": 4}
        folder = tmp_path_factory.mktemp(family)
        config = AutoConfig.for_model(family, **sizes, **registers)
        AutoModel.from_config(config).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def town(made_once):
    """A synthetic town of twelve places."""
    return made_once("town", lambda folder: write_town(folder, places=12, seed=3))


@pytest.fixture(scope="session")
def town_gallery(town, made_once, tmp_path_factory):
    """The town's panoramas, with the real default model. Each worker has a copy of its own."""
    built = made_once("gallery", lambda folder: Gallery.build(folder, street=town / "street.csv"))
    return Gallery.open(shutil.copytree(built, tmp_path_factory.mktemp("town") / "gallery"))


@pytest.fixture
def flat_table(town, tmp_path):
    """Writes a table of some of the town's flat photos, and gives its path."""

    def write(rows=slice(None), name="flat.csv", **columns):
        table = pd.read_csv(town / "photos.csv").iloc[rows]
        table = table.assign(image=[town / image for image in table.image]).assign(**columns)
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.fixture
def full_disk(monkeypatch):
    """Gives a context in which no file of this process can grow beyond so many bytes."""
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python would keep a cut .pyc file

    @contextmanager
    def limited(size):
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))

    return limited


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs the command line, and gives its exit code, standard output and standard error."""

    def crossfix(*arguments):
        monkeypatch.setattr(sys, "argv", ["crossfix", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    yield crossfix
    log.handlers, log.propagate = [], True


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    """The folder of a small, randomly initialised SigLIP. Its suggestions mean nothing."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

    from crossfix.triage.prompts import CAPTIONS

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("siglip")
    words = ["<pad>", *sorted(set(" ".join(CAPTIONS).split()))]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "<pad>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        "siglip",
        text_config=sizes | {"num_hidden_layers": 1, "vocab_size": len(words)},
        vision_config=sizes | {"num_hidden_layers": 3, "image_size": 96},
    )
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def map_town():
    """The module that writes a synthetic OpenStreetMap extract, and knows where its places are."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "osm" / "map_town.py")))


@pytest.fixture(scope="session")
def gazetteer(map_town, tmp_path_factory):
    """The map of two synthetic towns that share some street names."""
    from crossfix.osm.build import build_map
    from crossfix.osm.gazetteer import Gazetteer

    folder = tmp_path_factory.mktemp("map")
    build_map([map_town.write(folder / "towns.osm")], folder / "map.sqlite")
    return Gazetteer(folder / "map.sqlite")
