"""What a gallery holds."""

from dataclasses import dataclass

from crossfix.encoders.model import Model
from crossfix.gallery.store import FORMAT, Store
from crossfix.geo import Position, from_xyz


@dataclass(frozen=True)
class GalleryInfo:
    format: int
    recipe: str
    model: str
    revision: str
    model_licence: str
    street_images: int
    views: int
    bytes_per_view: int
    centre: Position
    radius_m: int  # all imagery lies within this distance of the centre
    credits: list[str]


def describe(store: Store, model: Model) -> GalleryInfo:
    references, index = store.references(), store.arrays("street")
    lat, lon = from_xyz(index["xyz"].mean(axis=0))
    centre = Position(lat=float(lat), lon=float(lon))
    credits = {", ".join(filter(None, (one.credit, one.licence))) for one in references}
    features = store.views_by_id(index["views"][:1])[0].features
    return GalleryInfo(
        format=FORMAT,
        recipe=model.recipe,
        model=model.checkpoint.name,
        revision=model.checkpoint.revision or model.checkpoint.fingerprint,
        model_licence=model.checkpoint.licence,
        street_images=len(references),
        views=len(index["views"]),
        bytes_per_view=len(features) + sum(array[0].nbytes for array in index.values()),
        centre=centre,
        radius_m=round(max(centre.distance_to(one.position) for one in references)),
        credits=sorted(credits - {""}),
    )
