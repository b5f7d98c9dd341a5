"""Compose files to containers: `project` loads the files, `service` merges definitions, `containers` reads them."""
