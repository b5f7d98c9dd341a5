"""The kill switches. `cronctl switch disable Waitlist` stops that flag's jobs from their next tick."""

from enum import StrEnum


class Flag(StrEnum):
    BALANCE = "Balance"
    BILLING_CATCH_UP = "BillingCatchUp"
    CARD_REMINDERS = "CardReminders"
    MONITORING = "Monitoring"
    PAYMENTS = "Payments"
    SUBSCRIPTION_LIFECYCLE = "SubscriptionLifecycle"
    WAITLIST = "Waitlist"
