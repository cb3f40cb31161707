"""Django's settings: the fixed ones, and those that follow from the operator's options."""

from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dj_database_url
import django
from django.conf import settings

from crossfix.errors import CrossfixError
from crossfix.web.options import Options, secret_key

_HERE = Path(__file__).parent
_REPORT = _HERE.parent / "report" / "templates"  # the shared style, and a judge's evidence

CROSSFIX = Options(folder=Path())
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "leaflet",
    "crossfix.web",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "crossfix.web.accounts.access.headers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.jinja2.Jinja2",
        "DIRS": [_HERE / "templates", _REPORT],
        "OPTIONS": {
            "environment": "crossfix.web.pages.environment",
            "context_processors": ["django.contrib.messages.context_processors.messages"],
        },
    }
]
ROOT_URLCONF = "crossfix.web.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

STATIC_URL = "/static/"
STATICFILES_DIRS = [("report", _REPORT)]
WHITENOISE_USE_FINDERS = True
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"
CSRF_FAILURE_VIEW = "crossfix.web.accounts.access.stale_form"

AUTH_USER_MODEL = "web.User"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator", "OPTIONS": options}
    for name, options in {
        "MinimumLength": {"min_length": 10},
        "CommonPassword": {},
        "NumericPassword": {},
        "UserAttributeSimilarity": {},
    }.items()
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_CALLABLE = "crossfix.web.accounts.access.locked_out"
AXES_USERNAME_CALLABLE = "crossfix.web.accounts.access.name_tried"
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"errors": {"class": "logging.StreamHandler", "level": "ERROR"}},
    "loggers": {
        name: {"handlers": ["errors"], "propagate": False}
        for name in ("django", "axes", "waitress")
    },
}


def configure(options: Options) -> None:
    """Set Django up. Models can be imported only after this."""
    fixed = {name: value for name, value in globals().items() if name.isupper() and name[0] != "_"}
    settings.configure(
        **fixed | {"CROSSFIX": options},
        SECRET_KEY=secret_key(options.folder),
        DATABASES={"default": database(options)},
        ALLOWED_HOSTS=options.hosts,
        CSRF_TRUSTED_ORIGINS=[options.url] if options.url else [],
        SESSION_COOKIE_SECURE=options.secure,
        CSRF_COOKIE_SECURE=options.secure,
        SECURE_HSTS_SECONDS=30 * 86400 if options.secure else 0,
    )
    django.setup()


def database(options: Options) -> dict[str, Any]:
    """Return Django's settings for SQLite in the data folder, or for the PostgreSQL URL."""
    if not options.database:
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": options.folder / "crossfix.sqlite",
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                # Writers wait for each other, and a commit reaches the disk before it returns.
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
    if not find_spec("psycopg"):
        raise CrossfixError(
            "PostgreSQL needs an extra: run pip install '.[postgres]' in the checkout."
        )
    try:
        parsed = dj_database_url.parse(options.database, conn_max_age=None, conn_health_checks=True)
    except ValueError:
        raise CrossfixError(
            "--database cannot be read: percent-encode any special character in its password."
        ) from None
    return dict(parsed)
