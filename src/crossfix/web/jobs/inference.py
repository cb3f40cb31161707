"""What the models make of a photo. All of it is a suggestion: nothing is discarded or published."""

import io
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.conf import settings
from PIL import Image

import crossfix
from crossfix.errors import CrossfixError, FingerprintError
from crossfix.geo.area import Area
from crossfix.images.borders import content_box
from crossfix.images.read import read_image
from crossfix.locate.results import Result
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.jobs import candidates
from crossfix.web.models import Activation, Photo, Search
from crossfix.web.publishing import pictures
from crossfix.work import log

if TYPE_CHECKING:
    from crossfix.reasoning.judge import Judge
    from crossfix.triage import Triage
    from crossfix.triage.reposts import Reposts

CANDIDATES = 5

_RETRY_AFTER = 600  # seconds before a triage model that failed to load is tried again
_TAGS = {  # the tag that a suggested lifeline or damage level implies
    "Transportation": "Highway or Road",
    "Energy": "Electricity",
    "Communications": "Telecom Network",
    "Safety and Security": "First Responders and Rescue",
    "Destroyed": "Debris",
}


class Machine:
    def __init__(self, triage: "Triage | None" = None) -> None:
        self._triage, self._retry_at = triage, 0.0
        self._purged: set[tuple[int, int]] = set()

    def load(self) -> None:
        """Without its model, as on a first start with no network, triage is left out."""
        from crossfix.triage import Triage

        if self._triage is None and time.monotonic() >= self._retry_at:
            try:
                Image.new("RGB", (64, 64)).save(blank := io.BytesIO(), "PNG")
                (triage := Triage()).assess(blank.getvalue())  # which loads its model
                self._triage = triage
            except Exception as error:  # whatever it is, the queue must keep moving
                log.warning("Photos get no triage for now. %s", error)
                self._retry_at = time.monotonic() + _RETRY_AFTER

    def suggest(self, photo: Photo) -> dict[str, Any]:
        """The photo's fields that follow from triage."""
        if self._triage is None:
            return {}
        seen = self._triage.assess(pictures.path(photo, pictures.ORIGINAL).read_bytes())
        reposts = self._current_reposts()
        original = reposts.original_of(seen.fingerprint)
        reposts.add(photo.pk, seen.fingerprint)
        labels = {name: getattr(seen, name) or "" for name in ("hazard", "lifeline", "damage")}
        tags = [tag for label, tag in _TAGS.items() if label in labels.values()]
        return {
            **labels,
            "tags": tags,
            "suggestions": {**labels, "tags": tags, "relevant": seen.relevant, "kind": seen.kind},
            "fingerprint": seen.fingerprint,
            "repost_of_id": None if original == photo.pk else original,
        }

    def search(self, photo: Photo, drawn: dict[str, Any] | None = None) -> Search:
        """Not yet saved. A problem that a person can put right is kept in it."""
        try:
            content = pictures.path(photo, pictures.ORIGINAL).read_bytes()
            gallery = open_gallery(photo.activation.gallery)
            area = Area.from_geojson(drawn) if drawn else photo.activation.area
            result = gallery.locate(content, area=area, top=CANDIDATES)
        except CrossfixError as error:
            return Search(photo=photo, area=drawn, problem=str(error))
        image = read_image(content, at_least=640)
        crop = [edge / side for edge, side in zip(content_box(image), image.size * 2, strict=True)]
        found = [candidates.stored(one, gallery) for one in result.candidates]
        return Search(photo=photo, area=drawn, crop=crop, candidates=found)

    def judge(self, photo: Photo, search: Search) -> None:
        """Add opinions to the search's candidates. The judge sees the photo with its blurs."""
        found = [candidates.restored(one) for one in search.candidates]
        result = Result(f"Photo {photo.pk}", found, preview=pictures.shown(photo, "large"))
        judged = open_gallery(photo.activation.gallery).judge(result, self._judge)
        for kept, one in zip(search.candidates, judged.candidates, strict=True):
            kept["opinion"] = candidates.stored_opinion(one.opinion)

    @cached_property
    def _judge(self) -> "Judge":
        options = settings.CROSSFIX
        return crossfix.open_judge(options.judge, model=options.judge_model or None)

    def _current_reposts(self) -> "Reposts[int]":
        """They are read anew once a purge may have erased some."""
        purged = set(Activation.objects.exclude(purged=None).values_list("pk", "revision"))
        if purged != self._purged:
            self._purged = purged
            vars(self).pop("_reposts", None)
        return self._reposts

    @cached_property
    def _reposts(self) -> "Reposts[int]":
        """Of every activation."""
        from crossfix.triage.reposts import Reposts

        reposts, known = Reposts[int](), Photo.objects.exclude(fingerprint=None).order_by("pk")
        for key, fingerprint in known.values_list("pk", "fingerprint").iterator():
            with suppress(FingerprintError):  # one that is damaged must not stop all triage
                reposts.add(key, bytes(fingerprint))
        return reposts
