version: 1

# Where leases and switches are kept. Reading source needs no database.
database: ${DATABASE_URL}

# The whole folder is searched. To search only where the jobs are today:
# sources: [jobs.py]

# Each rule's level is error, warning or off.
# lint:
#   levels: {surprising-schedule: error}
