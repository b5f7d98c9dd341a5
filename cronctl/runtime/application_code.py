"""Telling the application's own code from that of libraries."""

import os
import sys
import sysconfig
from functools import cache
from types import FrameType

CRONCTL = os.path.dirname(os.path.dirname(__file__))


def is_application_code(frame: FrameType, job_module: str) -> bool:
    """The job's package is the application also where it is installed like a library."""
    package = frame.f_globals.get("__name__", "?").partition(".")[0]
    if package == job_module.partition(".")[0] and package != "cronctl":  # which is the job of `exec`
        return True
    return not frame.f_code.co_filename.startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    folders = [CRONCTL, sysconfig.get_path("stdlib"), os.path.dirname(sys.executable), *installed]
    return ("<", *(folder + os.sep for folder in folders))  # <frozen os>, <string>
