version: 1

sources: [src]

deployments:
  production:
    files: [compose.yaml]

lint:
  strict: true
