"""Background jobs. Each is saved with its cause and deleted with its outcome, so none is lost.

An attempt is counted before it starts. A photo that kills the worker therefore goes to the back,
and after `ATTEMPTS` it is handed to a person.
"""

import traceback
from collections.abc import Collection
from typing import Any

from django.conf import settings
from django.db import OperationalError
from django.db.models import F

from crossfix.errors import ConflictError, CrossfixError
from crossfix.locate.results import Verdict
from crossfix.web.jobs.inference import Machine
from crossfix.web.models import Job, Lane, Photo, Search, State
from crossfix.web.workflow.changes import Kind, change, turn
from crossfix.work import log

ATTEMPTS = 3
GAVE_UP = "The machine failed on this photo: locate it by hand."


def next_job(kinds: Collection[int] = Job.Kind.values) -> Job | None:
    jobs = Job.objects.filter(kind__in=kinds, photo__activation__closed=None)
    return jobs.select_related("photo__activation").order_by("attempts", "kind", "pk").first()


def run(job: Job, machine: Machine) -> None:
    row = Job.objects.filter(pk=job.pk)
    row.update(attempts=F("attempts") + 1)
    try:
        if job.kind == Job.Kind.JUDGE:
            _judge(job, machine)
        elif job.attempts >= ATTEMPTS:
            _save(job, {}, Search(photo=job.photo, area=job.area, problem=GAVE_UP))
        else:
            fields = machine.suggest(job.photo) if job.kind == Job.Kind.TRIAGE else {}
            search = machine.search(job.photo, job.area) if job.photo.activation.gallery else None
            _save(job, fields, search)
    except ConflictError:  # closed meanwhile: the job waits until the activation resumes
        row.update(attempts=job.attempts)
    except OperationalError:
        raise
    except CrossfixError as error:
        log.warning("Photo %d: %s", job.photo_id, error)
    except Exception:
        traceback.print_exc()


def run_all(machine: Machine) -> None:
    while job := next_job():
        run(job, machine)


def _save(job: Job, fields: dict[str, Any], search: Search | None) -> None:
    with turn(job.photo.activation_id):
        if not Job.objects.filter(pk=job.pk).delete()[0]:
            return  # a newer search has replaced it
        photo = Photo.objects.get(pk=job.photo_id)
        verdict = search.candidates[0]["verdict"] if search and search.candidates else ""
        if search:
            search.save()
        if verdict == Verdict.REVIEW and settings.CROSSFIX.judge:
            photo.jobs.create(kind=Job.Kind.JUDGE)
        if job.kind == Job.Kind.TRIAGE:
            photo.suggestions = fields.get("suggestions", {})
            doubtful = photo.seems_off_topic or fields.get("repost_of_id")
            lane = Lane.DOUBTFUL if doubtful else verdict or Lane.NO_MATCH
            fields["hazard"] = job.photo.activation.hazard or fields.get("hazard", "")
            change(photo, Kind.TRIAGED, None, lane=lane, verdict=verdict, **fields)
        elif job.kind == Job.Kind.SEARCH_AGAIN and photo.state == State.OPEN and not photo.is_held:
            lane = verdict if verdict and photo.lane in Verdict.__members__.values() else photo.lane
            change(photo, Kind.SEARCHED, None, lane=lane, verdict=photo.verdict or verdict)


def _judge(job: Job, machine: Machine) -> None:
    search = job.photo.searches.latest("pk")
    is_wanted = job.photo.state in (State.OPEN, State.SUBMITTED) and not job.photo.withheld
    if job.attempts < ATTEMPTS and search.candidates and is_wanted:
        machine.judge(job.photo, search)
        search.save(update_fields=["candidates"])
    job.delete()
