database: ${DATABASE_URL}
switches:
  setting: {table: setting, key: disabledProcess}
queues:
  redis: ${REDIS_URL}
