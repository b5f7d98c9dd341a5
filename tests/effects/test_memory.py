"""Which memory ties a job to the process that serves requests, and which only seems to."""

import pytest

from tests.support.scope import nest

WORK = "await this.rows.save({});"
CACHE = """
class Cache {
  private readonly entries = new Map<string, number>();
  get(key: string) { return this.entries.get(key); }
  put(key: string) { this.entries.set(key, 1); }
  load(key: string) { if (!this.entries.has(key)) this.put(key); return this.get(key); }
  drop() { this.entries.clear(); }
}
"""
CACHES = "readonly a = new Cache(); readonly b = new Cache();"
SOCKETS = {"above": "import { Server } from 'socket.io';"}
FEEDS = {
    "Tasks.rate": nest("this.rate = 1;", "rate = 0;", routes="@Get() a() { return this.tasks.rate; }"),
    "Tasks.total": nest("Tasks.total++;", "static total = 0;", routes="@Get() a() { return Tasks.total; }"),
    "limits": nest("limits.a = 1;", above="const limits = { a: 0 };", routes="@Get() a() { return limits.a; }"),
    "Tasks.a.entries": nest(
        "this.a.put('k');", CACHES, above=CACHE, routes="@Get() a() { return this.tasks.a.get('k'); }"
    ),
    "Tasks.codes": nest(
        "const codes = this.codes; prune(codes);",
        "codes = new Map<string, Date>();",
        above="function prune(all: Map<string, Date>) { all.delete('old'); }",
        routes="@Post() a() { this.tasks.codes.set('a', new Date()); }@Get() b() { return this.tasks.codes.has('a'); }",
    ),
    "Tasks.list": nest(  # an admin route that can refresh it does not fill it for the others
        "this.refresh();",
        "list: number[]; refresh() { this.list = []; }",
        routes="@Post() a() { this.tasks.refresh(); return this.tasks.list; } @Get() b() { return this.tasks.list; }",
    ),
    "Tasks.server": nest("this.server.to('a').emit('tick');", "server: Server;", **SOCKETS),
}


@pytest.mark.parametrize(("state", "source"), FEEDS.items(), ids=FEEDS)
def test_a_job_feeds_requests_through(placed, state, source):
    job, findings = placed(source)
    assert (job.side, job.writes_shared, [memory.name for memory in job.feeds]) == ("requests", False, [state])
    assert not findings


@pytest.mark.parametrize(("state", "source"), FEEDS.items(), ids=FEEDS)
def test_with_a_shared_write_it_must_be_split(placed, state, source):
    job, findings = placed(source.replace("async run() {", f"async run() {{ {WORK}"))
    assert (job.group, findings) == ("split", {("job-needs-split", state)})


UNTIED = {
    "a read-through cache": nest(
        f"this.a.load('k'); this.a.drop(); {WORK}",
        CACHES,
        above=CACHE,
        routes="@Get() a() { return this.tasks.a.load('k'); }",
    ),
    "a cache whose only other reader drops entries": nest(
        f"this.a.load('k'); {WORK}",
        CACHES,
        above=CACHE,
        routes="@Get() a() { return this.tasks.a.load('k'); }"
        "@Post() b() { if (this.tasks.a.get('k')) this.tasks.a.drop(); }",
    ),
    "another object of the class": nest(
        f"this.a.put('k'); {WORK}", CACHES, above=CACHE, routes="@Get() a() { return this.tasks.b.get('k'); }"
    ),
    "a route that only clears": nest(
        f"this.a.put('k'); {WORK}", CACHES, above=CACHE, routes="@Post() a() { this.tasks.a.drop(); }"
    ),
    "a re-entrancy flag": nest(f"if (this.busy) return; this.busy = true; {WORK}", "busy = false;"),
    "an entity": nest(f"new Row().id = 1; {WORK}", routes="@Get() a(row: Row) { return row.id; }"),
    "a copy": nest(
        f"this.list.filter(Boolean).push(1); {WORK}", "list = [1];", routes="@Get() a() { return this.tasks.list; }"
    ),
    "what a request-side job keeps up": nest(
        f"this.load(); {WORK}",
        "rate = 0; @Cron('* * * * *') load() { this.rate = 1; }",
        routes="@Get() a() { return this.tasks.rate; }",
    ),
    "a client's own connection": nest(
        f"this.socket = new WebSocket('a'); this.open = true; {WORK}",
        "socket; open = false;",
        routes="@Get() a() { return this.tasks.open; }",
    ),
}


@pytest.mark.parametrize("source", UNTIED.values(), ids=UNTIED)
def test_no_tie_comes_from(placed, source):
    job, findings = placed(source)
    assert (job.group, findings) == ("once", set())


def test_a_job_that_warms_its_own_cache_belongs_with_requests(placed):
    routes = "@Get() a() { return this.tasks.a.load('k'); }"
    job, _ = placed(nest("this.a.load('k');", CACHES, above=CACHE, routes=routes))
    assert job.side == "requests"


def test_a_push_through_an_adapter_reaches_every_process(placed):
    adapter = {"src/adapter.ts": "import { createAdapter } from '@socket.io/redis-adapter';"}
    job, _ = placed(FEEDS["Tasks.server"], adapter)
    assert (job.group, job.feeds) == ("once", ())


def test_a_job_that_measures_its_process_belongs_in_each(placed):
    assert placed(nest("console.log(process.memoryUsage());"))[0].side == "requests"


def test_memory_does_not_excuse_a_call_that_was_not_followed(placed):
    job, _ = placed(FEEDS["Tasks.rate"].replace("this.rate = 1", "this.rate = ask()"))
    assert (job.side, job.writes_shared, job.feeds_requests) == (None, None, True)
