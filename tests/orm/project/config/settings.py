"""SHOP_DATABASE is a URL. A test adds to these settings with JSON in SHOP_SETTINGS."""

import json
import os
from urllib.parse import urlsplit

INSTALLED_APPS = ["shop"]
USE_TZ = True
TIME_ZONE = "Europe/Zurich"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

url = urlsplit(os.environ["SHOP_DATABASE"])
name = url.path[1:]
default = {"ENGINE": f"django.db.backends.{url.scheme}", "NAME": name, "CONN_MAX_AGE": None}
if url.scheme == "sqlite":
    default |= {"ENGINE": "django.db.backends.sqlite3", "TEST": {"NAME": name}}
else:
    default |= {"HOST": url.hostname, "PORT": url.port, "USER": url.username, "TEST": {"NAME": name}}
    default |= {"PASSWORD": url.password, "OPTIONS": {"application_name": "django"}}
DATABASES = {"default": default, "archive": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}

globals().update(json.loads(os.environ.get("SHOP_SETTINGS", "{}")))
