"""What every template can use."""

from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import json_script
from jinja2 import Environment, StrictUndefined

from crossfix import fema
from crossfix.web import models
from crossfix.web.accounts import access
from crossfix.web.publishing import ledger


def environment(**options: Any) -> Environment:
    options |= {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    made = Environment(**options)
    made.globals |= {
        "url": lambda name, *arguments: reverse(name, args=arguments),
        "static": static,
        "json_script": json_script,
        "role_of": access.role_of,
        "options": lambda: settings.CROSSFIX,
        "fema": fema,
        "LIFELINES": ledger.LIFELINES,
        **{kind.__name__: kind for kind in (models.Role, models.State, models.Lane)},
    }
    made.filters |= {"utc": _utc, "n": "{:,}".format}
    return made


def _utc(time: datetime) -> str:
    time = time.astimezone(UTC)
    return f"{time.day} {time:%b %Y, %H:%M} UTC"
