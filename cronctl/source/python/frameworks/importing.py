"""Jobs that a decorator registers as its module is imported, as Huey's and procrastinate's do."""

from dataclasses import replace

from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.lang.django import django_setting, package_of_app
from cronctl.source.python.lang.syntax import enclosing_function, is_conditional
from cronctl.source.python.lang.values import ListValue, alternatives


def with_import(job: PythonJob, django_app: str) -> PythonJob:
    """`django_app` is the library's own, which imports the `tasks` module of every installed app."""
    if enclosing_function(job.at.node) or is_conditional(job.at.node):
        return job
    job = replace(job, registers_on_import=True)
    package, _, module = job.at.module.name.rpartition(".")
    if module != "tasks" or django_app.encode() not in job.at.module.source:
        return job
    for installed in alternatives(django_setting("INSTALLED_APPS", job.at)):
        if not isinstance(installed, ListValue):
            return job
        names = [package_of_app(item.value) for item in installed.items if isinstance(item.value, str)]
        # Where manage.py's own folder is a package, the module's name here starts with that folder's.
        if django_app not in names or not any(f".{package}".endswith(f".{name}") for name in names):
            return job
    return replace(job, registered=True)
