"""`cronctl run` on a machine whose clocks are wrong, with the jobs of the fault run."""

import asyncio
import os
import signal
import time
from zlib import crc32

true_monotonic = time.monotonic
skew, rate = float(os.environ["SKEW"]), float(os.environ["RATE"])


def true_time():
    return time.clock_gettime(time.CLOCK_REALTIME)


def step_clock(*_):
    global skew
    skew = -skew * 24


time.time = lambda: true_time() + skew
time.monotonic = lambda: true_monotonic() * rate
signal.signal(signal.SIGUSR1, step_clock)

from sqlalchemy import text  # noqa: E402

from cronctl import Scope, job  # noqa: E402
from cronctl.cli import main  # noqa: E402

JOURNAL = os.open("journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
WRITE = text("INSERT INTO ledger (job, fence, fenced) VALUES (:job, :fence, :fenced)")


def entry(run, fenced=True):
    return {"job": run.name, "fence": run.fence, "fenced": fenced}


def note(run, event="began"):
    os.write(JOURNAL, f"{event} {run.name} {run.tick.timestamp()} {run.attempt} {run.fence} {true_time()}\n".encode())


async def note_async(run):
    note(run)


def pay(run):
    """Spends most of its time inside a transaction, which is where the faults should find it."""
    note(run)
    try:
        for _ in range(16):
            with run.transaction() as connection:
                connection.execute(WRITE, entry(run))
                time.sleep(0.1)
    finally:
        with run.database.transaction() as connection:  # the control: it shows that stale writes are detected
            connection.execute(WRITE, entry(run, fenced=False))


async def pay_async(run):
    note(run)
    for _ in range(16):
        async with run.transaction() as connection:
            await connection.execute(WRITE, entry(run))
            await asyncio.sleep(0.1)


paying = (pay, pay_async)
if os.environ["ORM"]:
    from orm_fault_jobs import paying_jobs

    paying = paying_jobs(note, entry)


def invoice(run):
    """It fails a first attempt in two and a second in four, the same in every process."""
    note(run)
    time.sleep(0.3)
    if crc32(f"{run.name} {run.tick}".encode()) % 2**run.attempt == 0:
        note(run, "failed")
        raise RuntimeError("the bank is down")
    note(run, "worked")


for number in range(6):
    options = {"scope": Scope.WORKER, "spread": False, "retries": number % 3, "retry_delay": 0.5}
    job(f"{number}/10 * * * * *", name=f"invoice_{number}", **options)(invoice)

# Release 0 has the even seconds, and release 1 the odd.
job(f"{os.environ['RELEASE']}/2 * * * * *", scope=Scope.WORKER, name="moved")(note)

for number in range(int(os.environ["JOBS"])):
    body = paying[number % len(paying)] if number < 6 else (note, note_async)[number % 2]
    job("* * * * * *", scope=Scope.WORKER, name=f"{body.__name__}_{number}")(body)

main()
