"""Run background jobs. A job is saved with its cause and deleted with its outcome, so none is lost.

An attempt is counted before it starts. A photo that kills the worker therefore goes to the back of
the line, and after `ATTEMPTS` it is handed to a person.
"""

import traceback
from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.db import OperationalError
from django.db.models import F, Q
from django.utils import timezone

from crossfix import (
    ConflictError,
    CrossfixError,
    ImageError,
    ModelError,
    Verdict,
)
from crossfix.web.activations.galleries import is_available
from crossfix.web.jobs.inference import MODEL_RETRY, InferenceService, Triaged, report_outage
from crossfix.web.models import EventType, Job, JobType, Outage, Photo, Search, State
from crossfix.web.transactions import write_lock
from crossfix.web.workflow import reposts
from crossfix.web.workflow.changes import change, lane_for, new_revision
from crossfix.work import log

ATTEMPTS = 3
GAVE_UP = "The search failed on this photo: locate it by hand."
# New photos and volunteers wait for these. The other kinds run in a process of their own.
URGENT = JobType.SEARCH_AREA, JobType.TRIAGE, JobType.SEARCH_AGAIN

_GALLERY_RETRY = 15  # seconds before a gallery that could not be searched is tried again
_KEEPS_STOPPING = "It keeps stopping, perhaps for lack of memory: see --no-second-look."


def next_job(kinds: Collection[int]) -> Job | None:
    """Return the first job that is due. A second look starts only while no urgent job waits."""
    is_due = Q(not_before=None) | Q(not_before__lte=timezone.now())
    due = Job.objects.filter(is_due, photo__activation__closed=None)
    in_order = due.select_related("photo__activation").order_by("attempts", "kind", "pk")
    job = in_order.filter(kind__in=kinds).first()
    if job and job.kind == JobType.SECOND_LOOK and (urgent := next_job(URGENT)):
        return urgent if urgent.kind in kinds else None
    return job


def run(job: Job, service: InferenceService) -> None:
    row = Job.objects.filter(pk=job.pk)
    row.update(attempts=F("attempts") + 1)
    try:
        if job.kind == JobType.JUDGE:
            _judge(job, service)
        elif job.kind == JobType.SECOND_LOOK:
            _second_look(job, service)
        else:
            _triage_and_search(job, service)
    except ConflictError:  # the activation was closed or edited meanwhile, so the job runs again
        row.update(attempts=job.attempts)
    except OperationalError:
        raise
    except CrossfixError as error:
        log.warning("Photo %d: %s", job.photo_id, error)
    except Exception:
        traceback.print_exc()


def run_all(service: InferenceService, kinds: Collection[int] = JobType.values) -> None:
    """Run jobs in this thread until none is due."""
    while job := next_job(kinds):
        run(job, service)


def _triage_and_search(job: Job, service: InferenceService) -> None:
    photo = job.photo
    if job.kind != JobType.TRIAGE and photo.state != State.OPEN:
        job.delete()
        return
    if job.attempts >= ATTEMPTS:
        _save(job, Search(photo=photo, area=job.area, problem=GAVE_UP))
        return
    triaged = service.triage(photo) if job.kind == JobType.TRIAGE else None
    try:
        search, try_later = service.search(photo, job.area, thorough=False), False
    except CrossfixError as error:
        search = Search(photo=photo, area=job.area, problem=str(error))
        # A gallery or its model can come back without any change to the settings.
        try_later = bool(photo.activation.gallery and not job.area)
        try_later &= not isinstance(error, ImageError)
    if try_later and job.not_before:
        postponed = Job.objects.filter(kind=job.kind, not_before__isnull=False)
        postponed.filter(photo__activation=photo.activation).update(
            not_before=_in(_GALLERY_RETRY), attempts=0
        )
        return
    with write_lock():
        if _save(job, search, triaged) and try_later:
            photo.jobs.create(kind=JobType.SEARCH_AGAIN, not_before=_in(_GALLERY_RETRY))


def _second_look(job: Job, service: InferenceService) -> None:
    """Search again with the larger model. Without that model, all second looks wait a while."""
    cut_short = Job.objects.filter(kind=JobType.SECOND_LOOK, attempts__gt=0)
    if sum(cut_short.values_list("attempts", flat=True)) > ATTEMPTS:
        for crashed in cut_short:
            _go_without_second_look(crashed)
        _postpone_second_looks(ModelError(_KEEPS_STOPPING))
        return
    if job.photo.state != State.OPEN:
        _go_without_second_look(job)
        return
    try:
        search = service.search(job.photo, job.area, thorough=True)
    except ModelError as error:
        _postpone_second_looks(error)
    except CrossfixError:
        if is_available(job.photo.activation.gallery):  # such as one of the paper's recipe
            _go_without_second_look(job)
        else:
            Job.objects.filter(pk=job.pk).update(not_before=_in(_GALLERY_RETRY), attempts=0)
    else:
        Outage.objects.filter(service=Outage.Service.SECOND_LOOK).delete()
        if search.thorough:
            _save(job, search)
        else:
            _go_without_second_look(job)


@write_lock()
def _go_without_second_look(job: Job) -> None:
    if Job.objects.filter(pk=job.pk).delete()[0]:
        _ask_judge(job.photo)


@write_lock()
def _postpone_second_looks(cause: ModelError) -> None:
    """The judge waits for a photo's second look, so it now goes ahead without."""
    report_outage(Outage.Service.SECOND_LOOK, cause)
    waiting = Job.objects.filter(kind=JobType.SECOND_LOOK)
    for job in waiting.filter(not_before=None).select_related("photo"):
        _ask_judge(job.photo)
    waiting.update(not_before=_in(MODEL_RETRY), attempts=0)


def _judge(job: Job, service: InferenceService) -> None:
    photo = job.photo
    is_wanted = photo.state in (State.OPEN, State.SUBMITTED) and not photo.withheld
    if is_wanted and job.attempts < ATTEMPTS and (search := _search_to_judge(photo)):
        service.judge(photo, search)
        search.save(update_fields=["candidates"])
    job.delete()


def _save(job: Job, search: Search, triaged: Triaged | None = None) -> bool:
    """Save a job's outcome and delete the job. Return False if a newer job has replaced it."""
    with new_revision(job.photo.activation_id):
        if not Job.objects.filter(pk=job.pk).delete()[0]:
            return False
        photo = Photo.objects.select_related("activation").get(pk=job.photo_id)
        now, before = photo.activation, job.photo.activation
        if (now.gallery, now.outline) != (before.gallery, before.outline):
            raise ConflictError("The gallery or the area has changed during the search.")
        if photo.state not in (State.PROCESSING, State.OPEN):
            return False  # a person has decided meanwhile, on the candidates that they saw
        search.save()
        verdict = {} if search.area else {"verdict": search.verdict}
        if job.kind == JobType.TRIAGE:
            _save_triage(photo, triaged, **verdict)
        elif search.candidates or not search.area:
            remark = "A second look, with the larger model." if search.thorough else search.problem
            change(photo, EventType.SEARCHED, None, remark, lane=lane_for(photo), **verdict)
        if search.candidates:
            _follow_up(photo, search)
    return True


def _save_triage(photo: Photo, triaged: Triaged | None, verdict: str) -> None:
    fields = dict(triaged.fields) if triaged else {}
    fields["hazard"] = photo.activation.hazard or fields.get("hazard", "")
    photo.suggestions = fields.get("suggestions", {})
    photo.repost_of_id = reposts.original_for(photo, triaged.match_id if triaged else None)
    fields |= {"repost_of_id": photo.repost_of_id, "lane": lane_for(photo), "verdict": verdict}
    change(photo, EventType.TRIAGED, None, **fields)
    if photo.repost_of_id:
        reposts.join_group(photo)


def _follow_up(photo: Photo, search: Search) -> None:
    """Queue a second look for a doubtful search, or else the judge. Older ones are dropped."""
    photo.jobs.filter(kind=JobType.SECOND_LOOK).delete()
    if not settings.CROSSFIX.second_look or search.verdict == Verdict.LIKELY or search.thorough:
        _ask_judge(photo)
    elif Outage.objects.filter(service=Outage.Service.SECOND_LOOK).exists():
        photo.jobs.create(kind=JobType.SECOND_LOOK, area=search.area, not_before=_in(MODEL_RETRY))
        _ask_judge(photo)
    else:
        photo.jobs.create(kind=JobType.SECOND_LOOK, area=search.area)


def _ask_judge(photo: Photo) -> None:
    if settings.CROSSFIX.judge and _search_to_judge(photo):
        photo.jobs.create(kind=JobType.JUDGE)


def _search_to_judge(photo: Photo) -> Search | None:
    search = photo.current_search()
    needs_opinion = search and search.verdict == Verdict.REVIEW
    return search if search and needs_opinion and not search.candidates[0]["opinion"] else None


def _in(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
