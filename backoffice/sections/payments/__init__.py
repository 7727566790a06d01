MODULES = [
    "attempts",
    "callbacks",
    "differences",
    "dispute_actions",
    "disputes",
    "gateways",
    "manual_payments",
    "payments",
    "refund_actions",
    "refunds",
]
