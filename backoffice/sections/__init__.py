"""The admin's sections. Each package lists its own modules."""

SECTIONS = [
    "today",
    "customers",
    "subscriptions",
    "invoices",
    "payments",
    "bank",
    "dunning",
    "reports",
    "system",
]
