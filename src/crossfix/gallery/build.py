"""Build a gallery, add images to it, or withdraw images from it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from crossfix.arrays import Arrays
from crossfix.choices import RecipeName
from crossfix.encoders.model import Model
from crossfix.encoders.overhead import OverheadEncoder
from crossfix.errors import GalleryError
from crossfix.gallery.ground_indexing import GroundIndexer
from crossfix.gallery.index import Index, link
from crossfix.gallery.indexing import Indexer, Workers
from crossfix.gallery.intake import Intake
from crossfix.gallery.repair import discard_damage, require_copies
from crossfix.gallery.store import DATABASE, ImageryType, Reference, Store
from crossfix.sources.picture import Picture
from crossfix.work import on_cores

FEWEST_IMAGES = 3


def update(
    store: Store,
    indexers: Mapping[ImageryType, Indexer],
    pictures: Mapping[ImageryType, Sequence[Picture]],
    *,
    withdraw: Collection[Reference] = (),
    fewest: int = FEWEST_IMAGES,
    workers: Workers = on_cores,
) -> None:
    """Add `pictures` to a gallery, take the images in `withdraw` out of it, and mend any damage.

    Readers see the gallery as it was until this ends. If it is stopped, running it again resumes.
    """
    earlier = store.references()
    earlier_keys = {reference.key for reference in earlier}
    is_damaged = discard_damage(store, earlier_keys)
    tiles = indexers["aerial"].describer.aerial
    ground = GroundIndexer(store, OverheadEncoder(tiles.checkpoint, tiles.runtime))
    kept = [reference for reference in earlier if reference not in withdraw]

    by_type: dict[ImageryType, list[Reference]] = {}
    for kind, indexer in indexers.items():
        if pictures.get(kind) or any(reference.kind == kind for reference in kept):
            intake = Intake(store, kind, kept)
            with closing(intake.keys(pictures.get(kind, []))) as keys:
                indexer.encode(keys, workers)
            by_type[kind] = intake.references
            if kind == "aerial" and indexer.keeps_ground:
                ground.encode(intake.references)
    references = [reference for images in by_type.values() for reference in images]
    if len(references) < fewest:
        raise GalleryError(
            f"Only {len(references)} images could be used, and a gallery needs {fewest}: add more, "
            "or mend those named above."
        )

    if is_damaged or set(references) != set(earlier) or store.settings().get("building"):
        bases: list[str] = []
        bundles: dict[str, Arrays] = {}
        for kind, images in by_type.items():
            basis, made = indexers[kind].index(images)
            bases, bundles = [*bases, basis], bundles | made
        bundles["links"] = link(*(Index.load(bundles.get(kind, {})).xyz for kind in indexers))
        withdrawn = earlier_keys - {reference.key for reference in references}
        ground_bases, made, outdated_blocks = ground.index()
        store.publish(references, bundles | made, bases + ground_bases, withdrawn | outdated_blocks)
    require_copies(store, references)


def existing_store(folder: Path) -> Store | None:
    """Open the gallery in `folder`, finished or not, or give None if the folder is free for one."""
    if (folder / DATABASE).exists():
        store = Store(folder)
        return store if store.format() else None
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise GalleryError(f"{folder} holds something that is no gallery: name a new folder.")
    return None


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Open or start the gallery in `folder`, and keep other writers out meanwhile."""
    existing_store(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield Store.create(folder)
    except Timeout:
        raise GalleryError(f"{folder} is being built by another process: wait for it.") from None


def model_of(store: Store, name: str | Path | None, recipe: RecipeName | None) -> Model:
    """Give the gallery's own model. A gallery that has encoded nothing takes the one asked for."""
    settings = store.settings()
    if not settings.get("built") and not settings.get("building"):
        return adopt_model(store, Model.find(name, recipe))
    model = Model.load(settings["model"], store.folder)
    origin = model.provenance.get("adapted_from", model.fingerprint)
    asked = Model.find(name, recipe or model.recipe).fingerprint if name else origin
    if asked != origin or recipe not in (None, model.recipe):
        raise GalleryError(
            f"{store.folder} was built with another model or recipe ({model.recipe}): leave both "
            "out, or name a new folder."
        )
    return model


def adopt_model(store: Store, model: Model) -> Model:
    """Save a model in a new gallery, and load it from there, where every worker can see it."""
    store.set(model=(saved := model.save(store.folder)))
    return Model.load(saved, store.folder)
