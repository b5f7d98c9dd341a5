"""What `django.conf.settings` holds."""

import re

from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.names import defined_in
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.scopes import bindings
from cronctl.source.python.lang.syntax import FUNCTIONS
from cronctl.source.python.lang.values import Expr, ExternalName, Value, as_unknown, file_root, one_of

SETTINGS_PATH = re.compile(r"(?:^|/)(?:\w*settings\w*|config|conf)(?:\.py$|/)")  # shop/settings.py, config/live.py
TEST_SETTINGS_PATH = re.compile(r"(?:^|[/_])(?:test|tests|testing|ci)(?:\.py$|_)")  # settings/test.py, ci_settings.py
APP_CONFIG = re.compile(r"(?:\.(?:apps?|app_?config|config))?\.[A-Z]\w*$")


def package_of_app(name: str) -> str:
    """`shop`, for "shop.apps.ShopConfig" in INSTALLED_APPS."""
    return APP_CONFIG.sub("", name)


def django_setting(name: str, at: Expr) -> Value:
    """Known where every settings module that has it agrees, since any of them may be the one in use."""
    settings = _settings_named(at.program, name)
    if not settings:
        return as_unknown(ExternalName(f"settings.{name}"), at)
    application_of = at.program.files.application_of
    own = [value for path, value in settings if application_of(path) == application_of(at.module.path)]
    return one_of(own or [value for _, value in settings], at)


@memoized
def _settings_named(program: PythonProgram, name: str) -> list[tuple[str, Value]]:
    settings = []
    for path in _settings_paths(program):
        if name.encode() not in program.files.sources[path]:
            continue
        root = file_root(program, path)
        for scope in bindings(root.module, name):
            if scope.type not in FUNCTIONS:  # some projects keep their settings in classes
                settings += [(path, value) for value in defined_in(root.at(scope), name)]
    return settings


@memoized
def _settings_paths(program: PythonProgram) -> list[str]:
    return [
        path for path in program.files.sources if SETTINGS_PATH.search(path) and not TEST_SETTINGS_PATH.search(path)
    ]
