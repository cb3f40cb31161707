"""Writes happen one at a time, and a request that arrives twice is carried out once."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import cast

from django.db import connection, transaction
from django.http import HttpRequest
from django.utils import timezone

from crossfix.web.models import Receipt

_ADVISORY_LOCK = 0x63667831  # any number that no other program uses on this database
_RECEIPTS_LAST = timedelta(days=14)  # as long as a session


@contextmanager
def write_lock() -> Iterator[None]:
    """Open a transaction during which nobody else holds this lock. It can be nested.

    There is one lock for the whole app, because a blur reaches copies in other activations.
    SQLite takes its own at the start of every transaction.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
        yield


def once[Outcome](request: HttpRequest, action: Callable[[], Outcome]) -> Outcome:
    """Run the action under the write lock, or return its outcome if this request ran it before.

    Pages put a random `once` field in each form, so a double click, a reload and a retry after a
    lost answer all repeat the same fields. The outcome must be JSON. If it is None, or the action
    raises an error, the request can be tried again.
    """
    with write_lock():
        if not request.POST.get("once"):
            return action()
        key = _request_key(request)
        if receipt := Receipt.objects.filter(key=key).first():
            return cast(Outcome, receipt.outcome)
        if (outcome := action()) is not None:
            Receipt.objects.filter(created__lt=timezone.now() - _RECEIPTS_LAST).delete()
            Receipt.objects.create(key=key, outcome=outcome)
        return outcome


def _request_key(request: HttpRequest) -> str:
    fields = sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    files = [(file.name, file.size) for _, sent in request.FILES.lists() for file in sent]
    content = json.dumps([request.user.pk, request.path, fields, files])
    return hashlib.sha256(content.encode()).hexdigest()
