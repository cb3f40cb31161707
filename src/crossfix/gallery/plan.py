"""What a build has to do, and what that will cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from crossfix.gallery.imagery import YAWS, is_downloaded
from crossfix.gallery.store import ImageryType, Store
from crossfix.sources.picture import Picture
from crossfix.work import cores

# With the default model, on one core.
_SECONDS_PER_VIEW = 0.09
_SECONDS_PER_TILE = 0.16
_BYTES_PER_SECOND = 5e6
_DISK_PER_VIEW = 8_000
_DISK_PER_COPY = {"flat": 110_000, "panorama": 450_000, "aerial": 60_000}


@dataclass(frozen=True)
class Plan:
    """The pictures that a build would take in, with estimates for those that are not here yet."""

    street: Sequence[Picture] = field(repr=False)
    aerial: Sequence[Picture] = field(repr=False)
    downloaded: int  # of those, by an earlier run
    download_bytes: int
    disk_bytes: int
    seconds: float

    @classmethod
    def of(cls, street: Sequence[Picture], aerial: Sequence[Picture], store: Store | None) -> Plan:
        def new(pictures: Sequence[Picture], kind: ImageryType) -> list[Picture]:
            return [
                picture
                for picture in pictures
                if not (store and is_downloaded(store, picture, kind))
            ]

        images, tiles = new(street, "street"), new(aerial, "aerial")
        panoramas = sum(bool(image.panorama) for image in images)
        copies = {"flat": len(images) - panoramas, "panorama": panoramas, "aerial": len(tiles)}
        views = copies["flat"] + len(YAWS) * panoramas
        download = sum(picture.size for picture in [*images, *tiles])
        encoding = (views * _SECONDS_PER_VIEW + len(tiles) * _SECONDS_PER_TILE) / cores()
        return cls(
            street,
            aerial,
            downloaded=len(street) + len(aerial) - len(images) - len(tiles),
            download_bytes=download,
            disk_bytes=views * _DISK_PER_VIEW + sum(_DISK_PER_COPY[k] * copies[k] for k in copies),
            seconds=max(encoding, download / _BYTES_PER_SECOND),
        )

    def __str__(self) -> str:
        from rich.filesize import decimal

        panoramas = sum(bool(image.panorama) for image in self.street)
        counts = f"{len(self.street):,} street images"
        if panoramas:
            counts += f" ({panoramas:,} panoramas)"
        counts += f" and {len(self.aerial):,} aerial tiles"
        if self.downloaded:
            counts += f", {self.downloaded:,} of them downloaded before"
        download = f"{decimal(self.download_bytes)} to download, " if self.download_bytes else ""
        minutes = self.seconds / 60
        time = f"{max(minutes, 1):.0f} min" if minutes < 100 else f"{minutes / 60:,.0f} h"
        return f"{counts}. Roughly {download}{time} and {decimal(self.disk_bytes)} on disk."
