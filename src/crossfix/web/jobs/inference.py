"""Run the models on a photo. They only make suggestions: nothing is dropped or published."""

import io
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.conf import settings
from PIL import Image

import crossfix
from crossfix import FingerprintError, Result
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.jobs import candidates
from crossfix.web.models import Activation, Outage, Photo, Search
from crossfix.web.publishing import pictures
from crossfix.work import log

if TYPE_CHECKING:
    from crossfix.triage import Triage
    from crossfix.triage.reposts import Reposts

CANDIDATES = 5
MODEL_RETRY = 600  # seconds before a model that failed to load is tried again

_NO_CANDIDATES = "The gallery has no imagery there, and the post's words name no place."
_IMPLIED_TAGS = {  # the tag that a suggested lifeline or damage level implies
    "Transportation": "Highway or Road",
    "Energy": "Electricity",
    "Communications": "Telecom Network",
    "Safety and Security": "First Responders and Rescue",
    "Destroyed": "Debris",
}


@dataclass(frozen=True)
class Triaged:
    fields: dict[str, Any]  # the photo's suggested labels and its fingerprint
    match_id: int | None  # an earlier photo of the same picture


class InferenceService:
    """This service holds the models of one thread of the worker."""

    def __init__(self, triage: Triage | None = None) -> None:
        self._triage = triage
        self._retry_at = 0.0
        self._purges: set[tuple[int, int]] = set()

    def load_triage(self) -> None:
        """Load the triage model. If that fails, as it does offline, report it and go on without."""
        from crossfix.triage import Triage

        if self._triage is not None or time.monotonic() < self._retry_at:
            return
        blank = io.BytesIO()
        Image.new("RGB", (64, 64)).save(blank, "PNG")
        try:
            triage = Triage()
            triage.assess(blank.getvalue())  # the model is loaded for the first photo
        except Exception as error:  # whatever went wrong, the queue must keep moving
            self._retry_at = time.monotonic() + MODEL_RETRY
            report_outage(Outage.Service.TRIAGE, error)
        else:
            self._triage = triage
            Outage.objects.filter(service=Outage.Service.TRIAGE).delete()

    def triage(self, photo: Photo) -> Triaged:
        """Suggest labels if the model is loaded, and look for reposts, which needs no model."""
        from crossfix.triage.fingerprint import fingerprint, read_photo

        content = pictures.still(photo)
        fields: dict[str, Any]
        if self._triage is None:
            fields = {"fingerprint": fingerprint(read_photo(content))}
        else:
            seen = self._triage.assess(content)
            labels = {name: getattr(seen, name) or "" for name in ("hazard", "lifeline", "damage")}
            tags = [tag for label, tag in _IMPLIED_TAGS.items() if label in labels.values()]
            fields = labels | {"tags": tags}
            suggestions = fields | {"relevant": seen.relevant, "kind": seen.kind}
            fields |= {"suggestions": suggestions, "fingerprint": seen.fingerprint}
        reposts = self._current_reposts()
        match_id = reposts.original_of(fields["fingerprint"])
        reposts.add(photo.pk, fields["fingerprint"])
        return Triaged(fields, match_id)

    def search(self, photo: Photo, drawn: dict[str, Any] | None, *, thorough: bool) -> Search:
        """Return a search that is not saved yet.

        Raises:
            CrossfixError: The gallery or a model is missing, or the area has no imagery.
        """
        gallery = open_gallery(photo.activation.gallery)
        result = candidates.without_picture_text(
            self._locate(photo, drawn, thorough), photo.caption
        )
        return Search(
            photo=photo,
            area=drawn,
            crop=result.crop,
            candidates=[candidates.store_candidate(found, gallery) for found in result.candidates],
            problem="" if result.candidates else _NO_CANDIDATES,
            notes=list(result.notes),
            thorough=result.thorough,
        )

    def judge(self, photo: Photo, search: Search) -> None:
        """Add opinions to the search's candidates. The judge sees the photo with its blurs."""
        result = self._locate(photo, search.area, search.thorough)
        photo.refresh_from_db()
        if photo.withheld:
            return
        blurred = replace(result, preview=pictures.shown(photo, "large"))
        judged = open_gallery(photo.activation.gallery).judge(blurred, self._judge)
        opinions = {candidate.position: candidate.opinion for candidate in judged.candidates}
        for stored in search.candidates:
            if opinion := opinions.get(candidates.position_of(stored)):
                stored["opinion"] = candidates.store_opinion(opinion)

    def _locate(self, photo: Photo, drawn: dict[str, Any] | None, thorough: bool) -> Result:
        gallery = open_gallery(photo.activation.gallery)
        area = candidates.search_area(photo.activation, drawn)
        content = pictures.still(photo)
        caption = photo.caption if gallery.gazetteer else None
        return gallery.locate(
            content, caption=caption, area=area, top=CANDIDATES, thorough=thorough
        )

    @cached_property
    def _judge(self) -> crossfix.Judge:
        options = settings.CROSSFIX
        return crossfix.open_judge(options.judge, model=options.judge_model or None)

    def _current_reposts(self) -> Reposts[int]:
        """Return the index of fingerprints, which is read anew once a purge has erased some."""
        purges = set(Activation.objects.exclude(purged=None).values_list("pk", "revision"))
        if purges != self._purges:
            self._purges = purges
            vars(self).pop("_reposts", None)
        return self._reposts

    @cached_property
    def _reposts(self) -> Reposts[int]:
        from crossfix.triage.reposts import Reposts

        reposts, known = Reposts[int](), Photo.objects.exclude(fingerprint=None).order_by("pk")
        for pk, fingerprint in known.values_list("pk", "fingerprint").iterator():
            with suppress(FingerprintError):  # one that is damaged must not stop all triage
                reposts.add(pk, bytes(fingerprint))
        return reposts


def report_outage(service: Outage.Service, error: Exception) -> None:
    """Put a model's failure where pages find it, and log it unless it is known already."""
    _, is_new = Outage.objects.update_or_create(service=service, defaults={"cause": str(error)})
    if is_new:
        log.warning("%s %s", service.label, error)
