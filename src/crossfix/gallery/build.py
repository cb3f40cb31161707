"""Build a gallery, or add to one."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from crossfix.arrays import Arrays
from crossfix.choices import Recipe, Runtime
from crossfix.encoders.describer import Describer
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError
from crossfix.gallery.encode import PatchEncoding, VectorEncoding, Workers
from crossfix.gallery.index import Index, link
from crossfix.gallery.intake import Intake
from crossfix.gallery.store import DATABASE, Kind, Reference, Store
from crossfix.sources.picture import Picture
from crossfix.work import on_cores

FEWEST_IMAGES = 3


def fill(
    store: Store,
    model: Model,
    street: Sequence[Picture],
    aerial: Sequence[Picture],
    runtime: Runtime,
    fewest: int = FEWEST_IMAGES,
    workers: Workers = on_cores,
) -> None:
    """Until it ends, readers see the gallery as it was. Run it again to resume."""
    earlier, saved = store.references(), model.save(store.folder)
    if not earlier:
        store.set(model=saved)
    model = Model.load(saved, store.folder)  # from the gallery's folder, which every worker sees
    describer = Describer(model, runtime)
    encodings: dict[Kind, PatchEncoding | VectorEncoding] = {
        "street": VectorEncoding(store, model.street, describer, "street")
        if model.recipe == Recipe.PAPER
        else PatchEncoding(store, model.street, describer),
        "aerial": VectorEncoding(store, model.aerial, describer, "aerial"),
    }
    held: dict[Kind, list[Reference]] = {}
    for kind, pictures in zip(encodings, (street, aerial), strict=True):
        if pictures or any(one.kind == kind for one in earlier):
            intake = Intake(store, kind, earlier)
            with closing(intake.keys(pictures)) as keys:
                encodings[kind].encode(keys, workers)
            held[kind] = intake.references
    references = [one for some in held.values() for one in some]
    if len(references) < fewest:
        raise GalleryError(
            f"Only {len(references)} images could be used, and a gallery needs {fewest}: add more, "
            "or mend those named above."
        )
    settings = store.settings()
    if set(references) == set(earlier) and saved == settings["model"] and not settings["building"]:
        return

    bases: list[str] = []
    bundles: dict[str, Arrays] = {}
    for kind, some in held.items():
        basis, made = encodings[kind].index(some)
        bases, bundles = [*bases, basis], bundles | made
    bundles["links"] = link(*(Index.load(bundles.get(kind, {})).xyz for kind in encodings))
    store.publish(references, bundles, bases, model=saved, building=False, built=True)


def begun(folder: Path) -> Store | None:
    """The gallery in `folder`, finished or not, or None if the folder is free for one."""
    if (folder / DATABASE).exists():
        return Store.create(folder)
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise GalleryError(f"{folder} holds something that is no gallery: name a new folder.")
    return None


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """The gallery in `folder`, new if need be, for one writer at a time."""
    begun(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield Store.create(folder)
    except Timeout:
        raise GalleryError(f"{folder} is being built by another process: wait for it.") from None


def model_of(store: Store, name: str | Path | None, recipe: Recipe | None) -> Model:
    """The gallery's own model, or the one asked for if it has none yet."""
    settings = store.settings()
    if not settings.get("built") and not settings.get("building"):
        return Model.find(name, recipe)
    model = Model.load(settings["model"], store.folder)
    origin = model.provenance.get("adapted_from", model.fingerprint)
    asked = Model.find(name, recipe or model.recipe).fingerprint if name else origin
    if asked != origin or recipe not in (None, model.recipe):
        raise GalleryError(
            f"{store.folder} was built with another model or recipe ({model.recipe}): leave both "
            "out, or name a new folder."
        )
    return model
