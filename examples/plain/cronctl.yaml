# An application needs no cronctl.yaml. This one keeps the repository's own from applying here.
version: 1
