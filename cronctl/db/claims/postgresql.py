"""The claims on PostgreSQL: one statement a batch, in autocommit, so that a frozen process never holds a lock.

A job's row is locked before its lease, and every lock is SKIP LOCKED, so these statements cannot deadlock.
Leases and switches are matched with hashed `IN` and `= ANY` tests: the planner often takes cron_lease for empty,
and would make a join with it quadratic. `IS TRUE` keeps it from turning such a test into a join.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection

from cronctl.db.claims.contract import LOST_RUN_ERROR, ClaimRequest, ClaimResult, Claims, RenewalResult, RunReport
from cronctl.db.gaps import CLAIM_SECONDS, Gap
from cronctl.db.outcomes import FAILURES, SUCCESSES, ClaimVerdict

# The tests against the statement's snapshot only ever say no. A start rests on the two that see the latest row:
# the lock on the job, and the condition of the upsert. It is timed after that lock, so after any trigger that had it.
CLAIM = """
WITH requested AS (
    SELECT name, owner, flag, to_timestamp(tick) AS tick, to_timestamp(due) AS due, can_start, previous, is_late,
        is_off, schedule, timezone, retry_delay
    FROM json_to_recordset(%(requests)s::json) AS (
        name text, owner text, flag text, tick float8, due float8, can_start boolean, previous float8, is_late boolean,
        is_off boolean, schedule text, timezone text, retry_delay float8
    )
    ORDER BY name COLLATE "C"
), judged AS MATERIALIZED (
    SELECT requested.name, requested.owner, tick, previous, retry_delay, requested.flag, job.flag AS stored_flag,
        job.schedule, job.timezone, job.spread, job.fence + 1 AS fence, job.owner IS NOT NULL AS vanished,
        greatest(job.last_tick, job.since - make_interval(secs => job.spread + 0.000001)) AS begins, CASE
        WHEN seen.name IS NULL THEN 'unregistered'
        WHEN seen.last_tick >= tick OR job.last_tick >= tick THEN 'taken'
        WHEN job.fence IS DISTINCT FROM seen.fence THEN 'busy'
        WHEN requested.schedule IS NOT NULL
            AND (requested.schedule, requested.timezone) IS DISTINCT FROM (job.schedule, job.timezone)
            THEN 'other_schedule'
        WHEN due > statement_timestamp() THEN 'early'
        WHEN due < job.since THEN 'past'
        WHEN is_off OR (requested.name IN (SELECT name FROM cronctl_switch WHERE kind = 'job')
            OR requested.flag IN (SELECT name FROM cronctl_switch WHERE kind = 'flag')
            OR job.flag IN (SELECT name FROM cronctl_switch WHERE kind = 'flag')
        ) AND (
            SELECT max(coalesce(ends_at, 'infinity')) FROM cronctl_switch AS switch
            WHERE (kind, switch.name) IN (('job', requested.name), ('flag', requested.flag), ('flag', job.flag))
        ) > due THEN 'disabled'
        WHEN tick = job.doubled_tick THEN 'doubled'
        WHEN is_late THEN 'missed'
        WHEN tick IS NOT NULL AND due < statement_timestamp() - make_interval(secs => %(claim_seconds)s) AND (
            SELECT run.tick IS NULL AND started > due FROM cronctl_run AS run
            WHERE run.job = requested.name AND run.fence = job.fence
        ) THEN 'missed'
        WHEN NOT can_start OR requested.name IN (SELECT name FROM cron_lease WHERE expires > statement_timestamp())
            THEN CASE WHEN can_start AND requested.schedule IS NOT NULL AND seen.owner IS NOT NULL AND (
                SELECT run.tick IS NOT NULL AND (attempt > 1 OR requested_by IS NOT NULL) FROM cronctl_run AS run
                WHERE run.job = requested.name AND run.fence = seen.fence
            ) THEN 'busy' ELSE 'held' END
        WHEN requested.name NOT IN (SELECT name FROM cron_lease) THEN 'free'
        ELSE coalesce((SELECT 'free' FROM cron_lease WHERE name = requested.name FOR UPDATE SKIP LOCKED), 'busy')
    END AS verdict
    FROM requested
    LEFT JOIN LATERAL (
        SELECT name, last_tick, fence, owner FROM cronctl_job WHERE name = requested.name LIMIT 1
    ) seen ON true
    LEFT JOIN LATERAL (
        SELECT last_tick, since, fence, owner, flag, schedule, timezone, spread, doubled_tick FROM cronctl_job
        WHERE name = requested.name AND (seen.last_tick >= tick) IS NOT TRUE
        FOR NO KEY UPDATE SKIP LOCKED
    ) job ON true
), leased AS (
    INSERT INTO cron_lease AS lease (name, owner, acquired, expires)
    SELECT name, owner, statement_timestamp(), statement_timestamp() + make_interval(secs => %(ttl)s)
    FROM judged WHERE verdict = 'free'
    ON CONFLICT (name) DO UPDATE SET owner = excluded.owner, acquired = excluded.acquired, expires = excluded.expires
    WHERE lease.expires <= statement_timestamp()
    RETURNING name
), decided AS MATERIALIZED (
    SELECT name, owner, tick, fence, vanished, retry_delay, previous, begins, flag, stored_flag, schedule, timezone,
        spread,
        CASE WHEN name IN (SELECT name FROM leased) THEN 'started' WHEN verdict = 'free' THEN 'held' ELSE verdict END
        AS verdict
    FROM judged
), advanced AS (
    UPDATE cronctl_job AS job SET
        last_tick = coalesce(tick, last_tick),
        fence = CASE verdict WHEN 'started' THEN decided.fence ELSE job.fence END,
        owner = CASE verdict WHEN 'started' THEN decided.owner ELSE job.owner END,
        last_outcome = CASE WHEN verdict = 'started' AND vanished THEN 'lost' ELSE last_outcome END,
        failures = failures + (verdict = 'started' AND vanished)::int
    FROM decided WHERE job.name = decided.name AND verdict IN ('started', 'disabled', 'held', 'doubled', 'missed')
), closed AS (
    UPDATE cronctl_run AS run SET outcome = 'lost', error = %(lost_error)s
    FROM decided WHERE verdict = 'started' AND vanished AND run.job = decided.name AND run.fence = decided.fence - 1
), recorded AS (
    INSERT INTO cronctl_run (job, fence, tick, process, started, outcome, retry_delay)
    SELECT name, fence, tick, %(process)s, clock_timestamp(), 'running', retry_delay
    FROM decided WHERE verdict = 'started'
), unrun AS MATERIALIZED (
    SELECT name, begins, tick, verdict, schedule, timezone, fence - 1 AS fence, CASE verdict
        WHEN 'missed' THEN tick
        WHEN 'disabled' THEN least(tick, coalesce((
            SELECT min(disabled_at) FROM cronctl_switch AS switch
            WHERE (kind, switch.name) IN (('job', decided.name), ('flag', flag), ('flag', stored_flag))
                AND coalesce(ends_at, 'infinity') > tick
        ) - make_interval(secs => spread + %(claim_seconds)s), to_timestamp(previous)))
        ELSE to_timestamp(previous)
    END AS missed_until
    FROM decided
    WHERE tick IS NOT NULL AND schedule IS NOT NULL
        AND (verdict IN ('disabled', 'held', 'doubled', 'missed')
            OR verdict = 'started' AND to_timestamp(previous) > begins)
), gaps AS MATERIALIZED (
    SELECT name, missed_until AS ends, begins, 'missed' AS reason, schedule, timezone, fence
    FROM unrun WHERE missed_until > begins
    UNION ALL
    SELECT name, tick, greatest(begins, missed_until), verdict, schedule, timezone, fence
    FROM unrun WHERE verdict <> 'started' AND tick > greatest(begins, missed_until)
), extended AS (
    UPDATE cronctl_gap AS gap SET ends = gaps.ends FROM gaps
    WHERE (gap.job, gap.ends, gap.reason, gap.schedule, gap.timezone)
        = (gaps.name, gaps.begins, gaps.reason, gaps.schedule, gaps.timezone)
    RETURNING gap.job || ' ' || gap.reason AS key
), opened AS (
    INSERT INTO cronctl_gap (job, ends, begins, reason, schedule, timezone, fence)
    SELECT * FROM gaps WHERE name || ' ' || reason NOT IN (SELECT key FROM extended)
    ON CONFLICT DO NOTHING
)
SELECT (SELECT json_object_agg(name, json_build_array(verdict, CASE verdict WHEN 'started' THEN fence END))::text
        FROM decided),
    (SELECT coalesce(json_agg(json_build_array(name, ends, begins, reason, schedule, timezone, fence)), '[]')::text
        FROM gaps WHERE reason = 'missed'),
    extract(epoch FROM clock_timestamp())::float8
"""

RENEW = """
WITH live AS MATERIALIZED (
    SELECT name, owner FROM cron_lease WHERE owner = ANY(%(owners)s::text[]) AND expires > statement_timestamp()
), renewed AS (
    UPDATE cron_lease SET expires = statement_timestamp() + make_interval(secs => %(ttl)s)
    WHERE name = ANY(ARRAY(
        SELECT name FROM cron_lease WHERE owner = ANY(%(owners)s::text[]) AND expires > statement_timestamp()
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING name, owner
), alive AS (
    UPDATE cronctl_process SET seen = statement_timestamp()
    WHERE id = (SELECT id FROM cronctl_process WHERE id = %(process)s FOR NO KEY UPDATE SKIP LOCKED)
)
SELECT (SELECT json_object_agg(owner, (SELECT fence FROM cronctl_job WHERE name = renewed.name)) FROM renewed),
    ARRAY(SELECT owner FROM live EXCEPT SELECT owner FROM renewed),
    EXISTS (SELECT FROM cronctl_process WHERE id = %(process)s),
    extract(epoch FROM clock_timestamp())::float8
"""

FINISH = """
WITH reported AS (
    SELECT * FROM json_to_recordset(%(reports)s::json) AS (
        name text, owner text, fence bigint, outcome text, duration float8, lag float8, error text,
        failed_rows bigint, release boolean
    )
    ORDER BY name COLLATE "C"
), locked AS MATERIALIZED (
    SELECT * FROM reported
    WHERE (SELECT true FROM cronctl_job WHERE name = reported.name FOR NO KEY UPDATE SKIP LOCKED)
        OR (SELECT true FROM cronctl_job WHERE name = reported.name) IS NULL
), released AS (
    DELETE FROM cron_lease WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM cron_lease WHERE (owner IN (SELECT owner FROM locked WHERE release)) IS TRUE
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING owner
), done AS MATERIALIZED (
    SELECT * FROM locked
    WHERE NOT release OR owner IN (SELECT owner FROM released) OR owner NOT IN (SELECT owner FROM cron_lease)
), recorded AS (
    UPDATE cronctl_run AS run SET
        outcome = done.outcome, duration = done.duration, lag = done.lag, error = done.error,
        failed_rows = done.failed_rows,
        retry_delay = CASE WHEN done.outcome = ANY(%(failures)s) THEN run.retry_delay END
    FROM done WHERE run.job = done.name AND run.fence = done.fence
), summed AS (
    UPDATE cronctl_job AS job SET
        owner = NULL, last_outcome = outcome, last_finished = statement_timestamp(),
        failures = CASE WHEN outcome = ANY(%(failures)s) THEN failures + 1 WHEN outcome = ANY(%(successes)s) THEN 0
            ELSE failures END
    FROM done WHERE job.name = done.name AND job.owner = done.owner
), trimmed AS (
    DELETE FROM cronctl_run AS run USING done
    WHERE done.fence > %(kept)s AND run.job = done.name AND run.fence = done.fence - %(kept)s
)
SELECT ARRAY(SELECT owner FROM reported EXCEPT SELECT owner FROM done)
"""

VERDICTS = msgspec.json.Decoder(dict[str, tuple[ClaimVerdict, int | None]])
GAPS = msgspec.json.Decoder(list[Gap])


class PostgreSQLClaims(Claims):
    def claim_on(self, connection: Connection, requests: Sequence[ClaimRequest]) -> ClaimResult:
        parameters = {
            "requests": _json(requests),
            "ttl": self.ttl,
            "process": self.process,
            "lost_error": LOST_RUN_ERROR,
            "claim_seconds": CLAIM_SECONDS,
        }
        verdicts, missed, now = connection.exec_driver_sql(CLAIM, parameters).one()
        return ClaimResult(now, VERDICTS.decode(verdicts), GAPS.decode(missed))

    def renew(self, owners: Sequence[str]) -> RenewalResult:
        renewed, busy, registered, now = self._run(RENEW, owners=list(owners), ttl=self.ttl, process=self.process)
        return RenewalResult(now, renewed or {}, set(busy), registered)

    def finish(self, reports: Sequence[RunReport]) -> set[str]:
        (busy,) = self._run(FINISH, reports=_json(reports), kept=self.runs_kept, failures=FAILURES, successes=SUCCESSES)
        return set(busy)

    def _run(self, statement: str, **parameters: object) -> Sequence[Any]:
        with self.database.statement() as connection:
            return connection.exec_driver_sql(statement, parameters).one()


def _json(rows: Sequence[object]) -> str:
    return msgspec.json.encode(rows).decode()
