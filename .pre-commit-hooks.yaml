# Each hook reads the whole project, so it takes no file names. It always runs, since deleting a file changes the jobs.
- id: cronctl-lint
  name: cronctl lint
  description: Find scheduled jobs that never run, run twice or cannot be switched off.
  entry: cronctl lint
  language: python
  pass_filenames: false
  always_run: true

- id: cronctl-document
  name: cronctl inventory --write
  description: Keep the generated document of scheduled jobs up to date.
  entry: cronctl inventory --write
  language: python
  pass_filenames: false
  always_run: true
