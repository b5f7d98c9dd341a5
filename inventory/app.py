"""The ASGI application, with the scheduler in its lifespan. CRON_ROLE decides which jobs the process runs.

CRON_ROLE=all uvicorn inventory.app:app
"""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from cronctl import Scheduler
from inventory import balance, monitoring, payments

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

LONGEST_WAIT = 25  # seconds, which is less than a proxy allows


@dataclass(frozen=True)
class App:
    scheduler: Scheduler

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.lifespan(receive, send)
        elif scope["type"] == "http":
            body = await self.answer(scope["path"])
            status = HTTPStatus.NOT_FOUND if body is None else HTTPStatus.OK
            await send(
                {"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]}
            )
            await send({"type": "http.response.body", "body": json.dumps(body).encode()})

    async def lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        async with AsyncExitStack() as running:
            logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
            try:
                await running.enter_async_context(self.scheduler)
            except Exception as error:
                # A server takes an exception here for "no lifespan", and would serve on with no jobs.
                await send({"type": "lifespan.startup.failed", "message": str(error)})
                return
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})

    async def answer(self, path: str) -> object:
        database = self.scheduler.database
        if path == "/version":
            return {"version": 1}
        if path == "/monitoring":
            return await asyncio.to_thread(monitoring.metrics.get, database)
        if path == "/balance":
            return await asyncio.to_thread(balance.latest.get, database)
        if payment := re.fullmatch(r"/payments/([0-9]{1,9})/wait", path):
            status = await payments.wait_for(database, int(payment[1]), seconds=LONGEST_WAIT)
            return status and {"status": status}
        return None


app = App(Scheduler())
