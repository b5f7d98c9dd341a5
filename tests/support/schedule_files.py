def cronjob(schedule, *, name="sync", spec="", command="[./sync]"):
    return f"""apiVersion: batch/v1
kind: CronJob
metadata:
  name: {name}
spec:
  schedule: "{schedule}"
  {spec}
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: main
              image: shop:1
              command: {command}
"""
