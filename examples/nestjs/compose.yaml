services:
  api:
    build: .
    environment:
      CRON_ROLE: api
    deploy:
      replicas: 2

  worker:
    build: .
    environment:
      CRON_ROLE: worker
      DISABLED_PROCESSES: ${DISABLED_PROCESSES:-}
