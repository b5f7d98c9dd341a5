from django.db import models


class Org(models.Model):
    timezone = models.CharField(max_length=64, default="UTC")
    billing_day = models.DateField(null=True)


class Invoice(models.Model):
    org = models.ForeignKey(Org, on_delete=models.CASCADE)
    day = models.DateField()
    details = models.JSONField(default=dict)

    class Meta:
        unique_together = (("org", "day"),)


class Payout(models.Model):
    state = models.CharField(max_length=10, default="due")
