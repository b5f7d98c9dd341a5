# Every key of 0.1.0, but the two in ../own-list.yaml, which are for an application with a scheduler of its own.
version: 1
sources: [jobs.py]
exclude: [legacy/, "*.gen.ts"]
decorators:
  AppCron: {schedule: 0, scope: 1.runsOn, flag: none, timeout_ms: 1.ms, dialect: npm-cron, default_timezone: Europe/Zurich}
  repeat_every: {every: seconds, name: name, timeout: timeout, lane: options.queue, timezone: tz}
  expects: {schedule: none}
document: jobs.md
lint:
  strict: true
  levels: {missing-flag: error, unused-flag: off}
  ignore:
    - {rule: missing-flag, name: "warm*", file: jobs.py, reason: it only fills a cache}
roles: {variable: CRON_ROLE, gate: CRONS_ENABLED, disabled: DISABLED_PROCESSES}
deployments:
  production:
    files: [compose.yaml]
    env_files: [production.vars]
    profiles: [jobs]
    scale: {api: 3}
    processes: [worker]
    ignore: [migrate]
database: ${DATABASE_URL}
lease: {ttl: 60, renew: 20}
scheduler:
  lanes: {default: 200, billing: 2}
  modules: [jobs]
  grace: 1
  connections: 10
  history: {days: 36500, runs: 10000}
lifecycle:
  tenants: {table: organizations, id: id, timezone: timezone, day: billing_day}
  schedule: "5 * * * *"
  passes: {remind: reminder_day}
  notices: {table: subscriptions, id: id, column: stage, stages: [null, opened, last_day, cancelled]}
queues: {names: [scheduled-jobs], prefix: bull, grace: 60}
