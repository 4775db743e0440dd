"""Django's settings, derived from the few that docs/settings.md lists."""

import sys
from pathlib import Path
from typing import Any

from csp.constants import NONE, SELF

from hitl_project import environment
from hitl_project.environment import setting

environment.load_dotenv(Path.cwd() / ".env")

PACKAGE_DIR = Path(__file__).resolve().parent
# In a wheel, templates and static files are inside this package; in a checkout, beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent

SAYSO_DATA_DIR = environment.data_dir()
SAYSO_AGENTS = [source.strip() for source in setting("SAYSO_AGENTS", "agents.examples").split(",") if source.strip()]
SAYSO_URL = environment.origin(setting("SAYSO_URL", "http://127.0.0.1:8000"))
SAYSO_LEASE_SECONDS = environment.lease_seconds()
SAYSO_REDIS_URL = environment.redis_url()
SAYSO_METRICS_TOKEN = environment.metrics_token()
SAYSO_REQUESTS_PER_MINUTE = environment.requests_per_minute()
SAYSO_RETAIN_DAYS = environment.retain_days()
SAYSO_SLACK = environment.slack()

DEBUG = False
SECRET_KEY = environment.key("SAYSO_SECRET_KEY", SAYSO_DATA_DIR / "secret.key")
SAYSO_SIGNING_KEY = environment.signing_key(SAYSO_DATA_DIR)
ALLOWED_HOSTS = [environment.host_of(SAYSO_URL), *environment.LOOPBACK]
CSRF_TRUSTED_ORIGINS = environment.origins(SAYSO_URL)
CSRF_FAILURE_VIEW = "hitl_project.web.address.csrf_failure"
if SAYSO_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 86_400
    # HSTS for subdomains, and preloading, bind hosts that are not Sayso's. That is for the domain's owner to choose.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
SESSION_ENGINE = "approvals.accounts.session_store"
SESSION_COOKIE_NAME = "sayso_session"
CSRF_COOKIE_NAME = "sayso_csrf"
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 1024 * 1024
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF, "data:"],  # the picture of an edit that is not saved yet
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

INSTALLED_APPS = [
    "hitl_project",
    "agents",
    "approvals",
    "approvals.accounts",
    "approvals.audit",
    "approvals.notifications",
    "approvals.outside",
    "approvals.policy",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "django_filters",
    "django_htmx",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "hitl_project.web.probes.ProbeMiddleware",
    "hitl_project.web.address.PublicAddressMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "hitl_project.web.rate_limit.RateLimitMiddleware",
    "hitl_project.web.errors.RefusalMiddleware",
    "hitl_project.web.repeats.RepeatMiddleware",
]
ROOT_URLCONF = "hitl_project.urls"
ASGI_APPLICATION = "hitl_project.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "hitl_project.context_processors.site",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
WHITENOISE_USE_FINDERS = True
USE_I18N = False
TIME_ZONE = "UTC"

DATABASES = {"default": environment.database(setting("SAYSO_DATABASE_URL"), SAYSO_DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Signing in and Slack use the cache. In the database it is shared by all hosts, and outlives Redis.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "sayso_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "approvals.views.accounts.adapter.Adapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_FORMS = {
    "login": "approvals.views.accounts.forms.SignInForm",
    "change_password": "approvals.views.accounts.forms.ChangePasswordForm",
}
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
ACCOUNT_SESSION_REMEMBER = True
# Behind a proxy everyone has one address, so its limit is loose and brief. The name's limit comes first: tries that it
# refuses do not count against the address.
ACCOUNT_RATE_LIMITS = {"login": None, "login_failed": "10/5m/key,100/m/ip", "reset_password": "3/h/key,20/m/ip"}
SAYSO_OIDC = environment.oidc()
SAYSO_OIDC_DOMAINS = environment.oidc_domains()
SAYSO_OIDC_GROUPS = environment.oidc_groups()
SAYSO_PASSWORDS = environment.passwords()
SAYSO_SESSION_HOURS = environment.session_hours()
SOCIALACCOUNT_ADAPTER = "approvals.views.accounts.sso.Adapter"

EMAIL_URL = setting("EMAIL_URL")
globals().update(environment.mail_server(EMAIL_URL))
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = environment.mail_sender()

CELERY_BROKER_URL = SAYSO_REDIS_URL or "memory://localhost/"
CHANNEL_LAYERS: dict[str, Any]
if SAYSO_REDIS_URL:
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2, "socket_timeout": 5, "max_retries": 0}
    # RedisChannelLayer drops idle sockets, and can go silent after Redis restarts. The pub/sub layer does neither.
    CHANNEL_LAYERS = {
        "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [SAYSO_REDIS_URL]}}
    }
else:
    CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CHANNEL_ERROR_RETRY = True  # such as READONLY, from a Redis that has just failed over
CELERY_TASK_DEFAULT_QUEUE = "sayso"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 16
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

SAYSO_LOG_FORMAT = environment.choice("SAYSO_LOG_FORMAT", ("text", "json"), "text" if sys.stderr.isatty() else "json")
SAYSO_LOG_LEVEL = environment.choice("SAYSO_LOG_LEVEL", ("info", "warning", "error"), "warning").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "hitl_project.logs.TextFormatter"},
        "json": {"()": "hitl_project.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": SAYSO_LOG_FORMAT, "level": SAYSO_LOG_LEVEL}},
    # Libraries stay at WARNING: below it, HTTP clients log each URL, and a chat's URL is its password.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{package: {"level": SAYSO_LOG_LEVEL} for package in ("hitl_project", "agents", "approvals")},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
    },
}
