"""What a gallery holds."""

from dataclasses import dataclass

from crossfix.encoders.model import Model
from crossfix.gallery.store import FORMAT, Store
from crossfix.geo import Position, distance, from_xyz, to_xyz


@dataclass(frozen=True)
class GalleryInfo:
    format: int
    recipe: str
    model: str
    revision: str
    model_licence: str
    training: str
    street_images: int
    views: int
    bytes_per_view: int
    aerial_tiles: int
    centre: Position
    radius_m: int  # all imagery lies within this distance of the centre
    credits: list[str]


def describe(store: Store, model: Model) -> GalleryInfo:
    references, street = store.references(), store.arrays("street")
    lats, lons = [one.lat for one in references], [one.lon for one in references]
    lat, lon = from_xyz(to_xyz(lats, lons).mean(axis=0))
    credits = {", ".join(filter(None, (one.credit, one.licence))) for one in references}
    view_bytes = sum(array[0].nbytes for array in street.values())
    view_bytes += sum(len(view.features) for view in store.views_by_id(street.get("views", [])[:1]))
    checkpoint = model.street.checkpoint
    return GalleryInfo(
        format=FORMAT,
        recipe=model.recipe,
        model=model.provenance.get("backbone", checkpoint.name),
        revision=checkpoint.revision or checkpoint.fingerprint,
        model_licence=checkpoint.licence,
        training=model.provenance.get("training", "none"),
        street_images=sum(one.kind == "street" for one in references),
        views=len(street.get("views", [])),
        bytes_per_view=view_bytes,
        aerial_tiles=sum(one.kind == "aerial" for one in references),
        centre=Position(lat=float(lat), lon=float(lon)),
        radius_m=round(float(distance(lat, lon, lats, lons).max())),
        credits=sorted(credits - {""}),
    )
