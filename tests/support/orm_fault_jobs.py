"""The paying jobs of the fault run, written with Django's ORM and with an AsyncSession on asyncpg."""

import asyncio
import sys
import time
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.db import models
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

url = urlsplit(sys.argv[sys.argv.index("--db") + 1])
server = {"HOST": url.hostname, "PORT": url.port, "USER": url.username, "PASSWORD": url.password}
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], **server}})
django.setup()
engine = create_async_engine(url._replace(scheme="postgresql+asyncpg", query="").geturl(), pool_pre_ping=True)
WRITE = text("INSERT INTO ledger (job, fence, fenced) VALUES (:job, :fence, :fenced)")


class Ledger(models.Model):
    id = models.AutoField(primary_key=True)
    job = models.TextField()
    fence = models.BigIntegerField()
    fenced = models.BooleanField()

    class Meta:
        app_label = "faults"
        db_table = "ledger"


def paying_jobs(note, entry):
    def pay(run):
        note(run)
        try:
            for _ in range(16):
                with run.transaction():
                    Ledger.objects.create(**entry(run))
                    time.sleep(0.1)
        finally:
            Ledger.objects.create(**entry(run, fenced=False))  # the control

    async def pay_async(run):
        note(run)
        for _ in range(16):
            async with run.transaction():
                await Ledger.objects.acreate(**entry(run))
                await asyncio.sleep(0.1)

    async def pay_guarded(run):
        note(run)
        for _ in range(16):
            async with AsyncSession(engine) as session, session.begin():
                await session.execute(WRITE, entry(run))
                await asyncio.sleep(0.05)
                await run.guard(session)
                await asyncio.sleep(0.05)

    return pay, pay_async, pay_guarded
