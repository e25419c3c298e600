"""Django's settings. What an operator can change is listed in docs/operators.md."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
import rasterio
import shapely
from django.conf import global_settings
from django.utils.csp import CSP
from django.utils.translation import to_language

from backend.core.configuration import get_cache_directory, get_home_directory, load_configuration

django_stubs_ext.monkeypatch()

_config = load_configuration()

HOME = get_home_directory()
BACKBONE_CACHE = get_cache_directory() / "backbones"
S3_CACHE_DIRECTORY = get_cache_directory() / "copies"
BACKBONE_WEIGHTS = HOME / _config["SPADEWORK_WEIGHTS"] if "SPADEWORK_WEIGHTS" in _config else None
PUBLIC_URL = _config.get("SPADEWORK_URL", "http://127.0.0.1:8000").rstrip("/")
PHONE_URL = _config.get("SPADEWORK_LAN_URL", PUBLIC_URL)
LABEL_STUDIO_URL = _config.get("LABEL_STUDIO_URL", "").rstrip("/")
LABEL_STUDIO_PUBLIC_URL = _config.get("LABEL_STUDIO_PUBLIC_URL", LABEL_STUDIO_URL).rstrip("/")
LABEL_STUDIO_API_KEY = _config.get("LABEL_STUDIO_API_KEY", "")
BACKUPS = HOME / _config["SPADEWORK_BACKUPS"] if "SPADEWORK_BACKUPS" in _config else None
BACKUP_HOURS = float(_config.get("SPADEWORK_BACKUP_HOURS", 24))
BACKUPS_KEPT = max(1, int(_config.get("SPADEWORK_BACKUPS_KEPT", 7)))
METRICS_TOKEN = _config.get("SPADEWORK_METRICS_TOKEN", "")
REQUESTS_PER_MINUTE = int(_config.get("SPADEWORK_REQUESTS_A_MINUTE", 6000))
BASE_MAP = _config.get("SPADEWORK_BASE_MAP", "")
BASE_MAP_CREDIT = _config.get("SPADEWORK_BASE_MAP_CREDIT", "")

SECRET_KEY = _config.get("SPADEWORK_SECRET_KEY", "")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", urlsplit(PUBLIC_URL).hostname, urlsplit(PHONE_URL).hostname]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL, PHONE_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
if SESSION_COOKIE_SECURE:  # only the proxy in front can reach the web server
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_REDIRECT_EXEMPT = ["^(healthz|readyz|metrics)$"]
elif urlsplit(PUBLIC_URL).hostname in ("127.0.0.1", "localhost"):  # loopback has no HTTPS, so its checks fail
    SILENCED_SYSTEM_CHECKS = ["security.W004", "security.W008", "security.W012", "security.W016"]
# Cookies ignore the port, and Label Studio uses Django's default names.
SESSION_COOKIE_NAME = "spadework_session"
CSRF_COOKIE_NAME = "spadework_csrf"
AUTHENTICATION_BACKENDS = ["backend.campaigns.limits.LimitedLogins"]
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    "rate_limits": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "campaigns_rate_limits",
        "OPTIONS": {"MAX_ENTRIES": 20_000},
    },
}
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

HAS_SMTP_SERVER = "SPADEWORK_SMTP_URL" in _config
_smtp = environ.Env.email_url_config(_config.get("SPADEWORK_SMTP_URL", "smtp://"))
MAILERS = {
    "default": {
        "OPTIONS": {
            "host": _smtp["EMAIL_HOST"],
            "port": _smtp["EMAIL_PORT"],
            "username": _smtp["EMAIL_HOST_USER"],
            "password": _smtp["EMAIL_HOST_PASSWORD"],
            "use_tls": _smtp.get("EMAIL_USE_TLS"),
            "use_ssl": _smtp.get("EMAIL_USE_SSL"),
            "timeout": 10,
        }
    }
}
DEFAULT_FROM_EMAIL = _config.get("SPADEWORK_MAIL_FROM", f"spadework@{urlsplit(PUBLIC_URL).hostname}")

INSTALLED_APPS = [
    "django.contrib.auth",
    "backend.curation",
    "backend.places",
    "backend.soilmaps",
    "backend.maps",
    "backend.profiles",
    "backend.spectra",
    "backend.learning",
    "backend.labels",
    "backend.observations",
    "backend.campaigns",
    "backend.jobs",
    "labeling",
    "mobile_api",
    "ops",
    "django.contrib.admin",
    "django.contrib.contenttypes",
    "django.contrib.gis",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "mobile_api.middleware.SecurityHeadersMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "mobile_api.middleware.LimitExceededMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
# The policy of HTML pages. SecurityHeadersMiddleware gives other content a stricter one.
SECURE_CSP: dict[str, list[str]] = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:", "blob:"],
    "style-src": [CSP.SELF, CSP.UNSAFE_INLINE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
    "object-src": [CSP.NONE],
}
ROOT_URLCONF = "backend.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
TIME_ZONE = "UTC"
FORMAT_MODULE_PATH = "backend.core.formats"
LOCALE_PATHS = [HOME / "locale"]
# The operator may add translations for languages that Django does not list.
_operator_languages = [to_language(directory.name) for directory in LOCALE_PATHS[0].glob("*")]
LANGUAGES = [*global_settings.LANGUAGES, *((code, code) for code in _operator_languages)]

DATABASES: dict[str, dict[str, Any]] = {
    "default": environ.Env.db_url_config(
        _config.get("DATABASE_URL", "postgres:///spadework"), engine="django.contrib.gis.db.backends.postgis"
    )
}
DATABASES["default"]["CONN_MAX_AGE"] = None  # each thread keeps its connection
DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
DATABASES["default"]["OPTIONS"].setdefault("options", "-c jit=off")  # JIT compilation is slower than the queries
DATABASES["default"]["OPTIONS"]["prepare_threshold"] = 5  # enables backend.core.statements; the ORM is unaffected
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# These wheels bundle GDAL and GEOS, so neither must be installed on the system.
GDAL_LIBRARY_PATH = next(map(str, Path(rasterio.__path__[0] + ".libs").glob("libgdal*")), None)
GEOS_LIBRARY_PATH = next(map(str, Path(shapely.__path__[0] + ".libs").glob("libgeos_c*")), None)

STORAGES: dict[str, dict[str, Any]] = {
    "default": {"BACKEND": "backend.core.storage.DurableFileStorage", "OPTIONS": {"location": HOME / "files"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if "SPADEWORK_S3_BUCKET" in _config:
    STORAGES["default"] = {
        "BACKEND": "backend.core.s3.S3FileStorage",
        "OPTIONS": {"bucket_name": _config["SPADEWORK_S3_BUCKET"]},
    }
FILE_UPLOAD_MAX_MEMORY_SIZE = 8 * 2**20  # a typical phone photo needs no temporary file
STATIC_URL = "/static/"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "mobile_api.authentication.BearerAuthentication",
        "mobile_api.authentication.ReadOnlySessionAuthentication",
    ],
    "DEFAULT_METADATA_CLASS": None,  # the schema describes the API, and OPTIONS need not
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "mobile_api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Spadework",
    "DESCRIPTION": "Send field observations and get a model's prediction, then an expert's label.",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SCHEMA_PATH_PREFIX": "/api/v1(/campaigns/{slug}(?=/))?",
    "ENUM_NAME_OVERRIDES": {
        "SourceEnum": "backend.observations.models.Source",
        "KindEnum": "backend.kinds.kind_choices",
        "SentKindEnum": "backend.kinds.get_modelled_kinds",
    },
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enums", "mobile_api.schema.add_error_responses"],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

CELERY_BROKER_URL = _config.get("CELERY_BROKER_URL", "")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacting": {"()": "backend.core.logging.RedactingFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "redacting"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"backend": {"level": _config.get("SPADEWORK_LOG_LEVEL", "WARNING").upper()}},
}
