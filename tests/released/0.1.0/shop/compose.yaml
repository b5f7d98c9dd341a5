services:
  api: {image: shop, environment: {CRONS_ENABLED: "true", CRON_ROLE: "${API_ROLE}"}}
  worker: {image: shop, profiles: [jobs], environment: {CRONS_ENABLED: "true", CRON_ROLE: worker}}
  migrate: {image: shop}
