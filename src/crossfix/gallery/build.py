"""Build a gallery, or add to one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from crossfix.arrays import Arrays
from crossfix.choices import Recipe, Runtime
from crossfix.encoders.describer import Describer
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError
from crossfix.gallery.encode import encode_patches, encode_vectors
from crossfix.gallery.imagery import copy_pictures
from crossfix.gallery.index import Index, link
from crossfix.gallery.store import DATABASE, Reference, Store
from crossfix.geo import Position
from crossfix.sources.picture import Picture

FEWEST_IMAGES = 3


def build(
    folder: Path,
    street: Sequence[Picture],
    aerial: Callable[[list[Position]], Sequence[Picture]],
    *,
    model: str | Path | None = None,
    recipe: Recipe | None = None,
    runtime: Runtime = Runtime.AUTO,
) -> None:
    """`aerial` gives the tiles for the gallery's street positions."""
    with writing(folder) as store:
        known = [one.position for one in store.references() if one.kind == "street"]
        tiles = aerial([*known, *(picture.position for picture in street)])
        fill(store, _model(store, model, recipe), street, tiles, runtime)


def fill(
    store: Store,
    model: Model,
    street: Sequence[Picture],
    aerial: Sequence[Picture],
    runtime: Runtime,
    fewest: int = FEWEST_IMAGES,
) -> None:
    """Until it ends, readers see the gallery as it was. Run it again to resume."""
    earlier, settings = store.references(), store.settings()
    given = copy_pictures(store, street, "street") + copy_pictures(store, aerial, "aerial")
    references = _merged(earlier, given)
    if len(references) < fewest or ((street or aerial) and not given):
        raise GalleryError(
            f"Only {len(given)} images could be used, and a gallery needs {fewest}: add more, "
            "or mend those named above."
        )
    saved = model.save(store.folder)
    if references == earlier and saved == settings["model"] and not settings["building"]:
        return
    store.set(building=True, model=settings["model"] if earlier else saved)
    describer = Describer(model, runtime)
    encode_street = encode_vectors if model.recipe == Recipe.PAPER else encode_patches
    bases: list[str] = []
    bundles: dict[str, Arrays] = {}
    for kind, encode in ("street", encode_street), ("aerial", encode_vectors):
        if chosen := [reference for reference in references if reference.kind == kind]:
            basis, made = encode(store, chosen, getattr(model, kind), describer)
            bases, bundles = [*bases, basis], bundles | made
    bundles["links"] = link(
        *(Index.load(bundles.get(kind, {})).xyz for kind in ("street", "aerial"))
    )
    store.publish(references, bundles, bases, model=saved, building=False, built=True)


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
    if "model" not in settings:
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


def _merged(earlier: list[Reference], given: list[Reference]) -> list[Reference]:
    """An image that is given again takes its new position and credit."""
    again = {(reference.kind, reference.key) for reference in given}
    kept = [reference for reference in earlier if (reference.kind, reference.key) not in again]
    by_id = {reference.id: reference for reference in [*kept, *given]}
    return [by_id[one] for one in sorted(by_id)]
