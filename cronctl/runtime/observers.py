"""The observers that a process gets."""

from collections.abc import Sequence

from cronctl.runtime.bound import BoundJob
from cronctl.runtime.observer import Observer


def observers_for(role: str, jobs: Sequence[BoundJob]) -> list[Observer]:
    return []
