# Save as .github/workflows/cronctl.yaml, and set the repository variable CRONCTL_SOURCE
# to what pip should install: the URL of a cronctl wheel, or git+URL@TAG.
name: Scheduled jobs

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  cronctl:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # a pull request is checked out as a merge, whose first parent is its base
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install cronctl
        run: pip install "$CRONCTL_SOURCE"
        env:
          CRONCTL_SOURCE: ${{ vars.CRONCTL_SOURCE }}

      - name: Summarise what changed
        if: github.event_name == 'pull_request'
        run: cronctl diff HEAD^ --format markdown >> "$GITHUB_STEP_SUMMARY"

      - name: Lint
        if: ${{ !cancelled() }}
        run: cronctl lint --format github

      # It finds Compose files and a Procfile. Name any others, as in `cronctl role check k8s/`.
      - name: Count each job's runs
        if: ${{ !cancelled() }}
        run: cronctl role check --format github
