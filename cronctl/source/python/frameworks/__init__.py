"""One module or folder for each scheduler. `custom/` reads a project's own decorators on top of any of them."""

from cronctl.source.python.frameworks import apscheduler, celery, cronctl, huey, procrastinate

FRAMEWORKS = (
    cronctl.FRAMEWORK,
    celery.FRAMEWORK,
    apscheduler.FRAMEWORK,
    huey.FRAMEWORK,
    procrastinate.FRAMEWORK,
)
