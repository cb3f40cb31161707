"""Build a gallery, or add to one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from crossfix.choices import DEFAULT_MODEL, Recipe, Runtime
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.encoder import Encoder
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError
from crossfix.gallery.encode import encode_patches, encode_whole
from crossfix.gallery.imagery import copy_pictures
from crossfix.gallery.store import DATABASE, Reference, Store
from crossfix.sources.picture import Picture

FEWEST_IMAGES = 3


def build(
    folder: Path,
    street: Sequence[Picture],
    *,
    model: str | Path | None = None,
    recipe: Recipe | None = None,
    runtime: Runtime = Runtime.AUTO,
) -> None:
    """Until it ends, readers see the gallery as it was. Run it again to resume."""
    with writing(folder) as store:
        chosen = _model(store, model, recipe)
        earlier = store.references()
        references = _merged(earlier, copy_pictures(store, street, "street"))
        if len(references) < FEWEST_IMAGES:
            raise GalleryError(
                f"Only {len(references)} images could be used, and a gallery needs "
                f"{FEWEST_IMAGES}: add more, or mend those named above."
            )
        if references == earlier and not store.settings()["building"]:
            return
        store.set(building=True)
        encode = encode_whole if chosen.recipe == Recipe.PAPER else encode_patches
        basis, bundles = encode(store, references, Encoder(chosen.checkpoint, runtime))
        store.publish(references, bundles, [basis], building=False, built=True)


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """The gallery in `folder`, new if need be, for one writer at a time."""
    if folder.is_file() or (any(folder.glob("[!.]*")) and not (folder / DATABASE).exists()):
        raise GalleryError(f"{folder} holds something that is no gallery: name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield Store.create(folder)
    except Timeout:
        raise GalleryError(f"{folder} is being built by another process: wait for it.") from None


def _model(store: Store, name: str | Path | None, recipe: Recipe | None) -> Model:
    """The gallery's own model, or the one asked for if it has none yet."""
    settings = store.settings()
    if "building" not in settings:
        model = Model(recipe or Recipe.DEFAULT, Checkpoint.find(name or DEFAULT_MODEL))
        store.set(model=model.save(store.folder))
        return model
    model = Model.load(settings["model"], store.folder)
    other_weights = name and Checkpoint.find(name).fingerprint != model.checkpoint.fingerprint
    if other_weights or recipe not in (None, model.recipe):
        raise GalleryError(
            f"{store.folder} was built with {model.checkpoint.name} and the {model.recipe} "
            "recipe: leave the model and recipe out, or name a new folder."
        )
    return model


def _merged(earlier: list[Reference], given: list[Reference]) -> list[Reference]:
    """An image that is given again takes its new position and credit."""
    again = {(reference.kind, reference.key) for reference in given}
    kept = [reference for reference in earlier if (reference.kind, reference.key) not in again]
    by_id = {reference.id: reference for reference in [*kept, *given]}
    return [by_id[one] for one in sorted(by_id)]
