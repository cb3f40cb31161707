"""Work out which of a gallery's images a user means to withdraw."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath

from crossfix.errors import GalleryError
from crossfix.gallery.store import Reference, Store, path_hash
from crossfix.geo.area import Area


def images_to_withdraw(
    store: Store, names: Sequence[str | Path], area: Area | None
) -> list[Reference]:
    """Find the images that have one of the names or lie in the area, and at least one must."""
    if not names and area is None:
        raise GalleryError("Nothing was named to remove: give the names of images, or an area.")
    references = store.references()
    keys = _keys_named(store, references, names)
    chosen = {image for image in references if image.key in keys}
    if area is not None:
        inside = area.contains(*zip(*((image.lat, image.lon) for image in references), strict=True))
        if not inside.any():
            raise GalleryError("The gallery has no imagery in that area: check the area.")
        chosen |= {image for image, is_inside in zip(references, inside, strict=True) if is_inside}
    if len(chosen) == len(references):
        raise GalleryError(f"That is every image of {store.folder}: delete the folder instead.")
    return sorted(chosen, key=lambda image: image.source)


def _keys_named(store: Store, references: list[Reference], names: Sequence[str | Path]) -> set[str]:
    """Match each name with the file an image came from, with its name, or with that name's end."""
    by_origin, by_source, sources_by_file_name = (defaultdict(set) for _ in range(3))
    for key, origin in store.origins():
        by_origin[origin].add(key)
    for image in references:
        by_source[image.source].add(image.key)
        sources_by_file_name[PurePath(image.source).name].add(image.source)

    def keys_of(name: str) -> set[str]:
        path = Path(name)
        if keys := by_source[name] or by_origin[path_hash(path)]:
            return keys
        fitting = sorted(s for s in sources_by_file_name[path.name] if _same_end(path, PurePath(s)))
        if len(fitting) > 1:
            raise GalleryError(f"{name} could be {' or '.join(fitting[:5])}: give one of those.")
        if not fitting:
            raise GalleryError(
                f"The gallery has no image {name}: give the name that a result shows as its "
                "reference."
            )
        return by_source[fitting[0]]

    return set().union(*(keys_of(str(name)) for name in names))


def _same_end(first: PurePath, second: PurePath) -> bool:
    """Tell whether the shorter of two paths is the end of the longer one."""
    length = min(len(first.parts), len(second.parts))
    return first.parts[-length:] == second.parts[-length:]
