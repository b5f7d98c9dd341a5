services:
  web:
    build: .
    deploy:
      replicas: 3
