"""Starts each application as `celery -A shop.celery beat` does, and prints what Celery itself made of it."""

import importlib
import json
import logging
import os
import sys

import celery.app.builtins
import celery.beat
import django.core.checks  # noqa: F401  (imported once, before the forks)


def observe(folder):
    """For each entry that beat has, whether a worker can run it."""
    sys.path.insert(0, folder)
    app = importlib.import_module("shop.celery").app
    assert app.conf.beat_schedule_filename  # the command reads its settings first
    app.loader.init_worker()
    app.finalize()
    runnable = {}
    for name, entry in celery.beat.Scheduler(app).schedule.items():
        try:
            app.tasks[entry.task](*entry.args, **entry.kwargs)
            runnable[name] = True
        except (KeyError, TypeError):
            runnable[name] = False
    return runnable


if __name__ == "__main__":
    logging.disable()
    sys.dont_write_bytecode = True
    for folder in sys.argv[1:]:
        if os.fork() == 0:
            print(json.dumps(observe(folder)), flush=True)
            os._exit(0)
        if os.wait()[1]:
            sys.exit(f"{folder} did not start")
