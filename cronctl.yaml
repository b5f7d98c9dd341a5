# The reference application in inventory/.
sources: [inventory]
exclude: [benchmarks]  # their thousands of jobs are slow to read
database: sqlite:///.cronctl/demo.db

lint:
  strict: true

deployments:
  split: {files: [inventory/compose.yaml]}

scheduler:
  lanes: {billing: 1}

lifecycle:
  tenants: {table: organizations, id: id, timezone: timezone, day: billing_lifecycle_day}
  passes: {card_expiry_reminders: card_reminder_day}
  notices:
    table: subscriptions
    column: debt_notice_stage
    stages: [null, opened, last_day, cancelled]
