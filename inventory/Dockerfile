FROM python:3.13-slim
WORKDIR /app

COPY pyproject.toml README.md /src/
COPY cronctl /src/cronctl
COPY migrations /src/migrations
RUN pip install --no-cache-dir /src uvicorn

COPY cronctl.yaml .
COPY inventory inventory
USER nobody
