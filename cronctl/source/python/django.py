"""What `django.conf.settings` holds."""

import re

from cronctl.source.python.bindings import bindings
from cronctl.source.python.modules import Project
from cronctl.source.python.names import defined_in
from cronctl.source.python.syntax import FUNCTIONS
from cronctl.source.python.values import Expr, External, Value, as_unknown, either


def django_setting(name: str, at: Expr) -> Value:
    """Known where every settings module that has it agrees, since any of them may be the one in use."""
    values = at.module.project.once(_settings_named, at.module.project, name)
    home = at.module.project.home(at.module.path)
    near = [value for path, value in values if at.module.project.home(path) == home]
    value = either(near or [value for _, value in values], at)
    return value if values else as_unknown(External(f"settings.{name}"), at)


def _settings_named(project: Project, name: str) -> list[tuple[str, Value]]:
    paths = [path for path in project.once(_settings_paths, project) if name.encode() in project.sources[path]]
    roots = [project.module(path).frame.at(project.module(path).root) for path in paths]
    # Some projects keep their settings in classes.
    homes = [root.at(home) for root in roots for home in bindings(root.module, name) if home.type not in FUNCTIONS]
    return [(home.module.path, value) for home in homes for value in defined_in(home, name)]


def _settings_paths(project: Project) -> list[str]:
    named = re.compile(r"(?:^|/)(?:\w*settings\w*|config|conf)(?:\.py$|/)")
    tests = re.compile(r"(?:^|[/_])(?:test|tests|testing|ci)(?:\.py$|_)")
    return [path for path in project.sources if named.search(path) and not tests.search(path)]
