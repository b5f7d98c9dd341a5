# One image, run twice: requests never wait behind a worker job. To roll back, run `api` alone with CRON_ROLE=all.
x-database: &database
  CRONCTL_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:-demo}@db/postgres

x-application: &application
  build: {context: .., dockerfile: inventory/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 15s # the scheduler waits 10 s for running jobs
  depends_on:
    db: {condition: service_healthy}

services:
  api:
    <<: *application
    command: uvicorn inventory.app:app --host 0.0.0.0
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *database
      CRON_ROLE: api

  worker:
    <<: *application
    command: sh -c "cronctl db upgrade --yes && python -m inventory.sample && exec cronctl run"
    environment:
      <<: *database
      CRON_ROLE: worker

  db:
    image: postgres:16
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-demo}
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username postgres
      interval: 2s
      retries: 30
