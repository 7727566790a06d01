"""What is asked of a kept database: by the release that made it, and again by the present code.

It imports nothing of the project, since it runs under both. `get` takes an API path and gives a response.
"""

from urllib.parse import quote

BASES = ("daily", "monthly", "period_start", "payment_date")
REPORTS = ("deferred-revenue", "mrr-movement", "dunning", "leaving", "accounting")


def ask(get, path):
    """The whole answer: of a list, the items of all its pages. None if the call fails."""
    items, cursor = [], ""
    while (response := get(path + cursor)).status_code == 200:
        answer = response.json()
        if "next" not in answer:
            return answer
        items += answer["items"]
        if not (answer["next"] and answer["items"]):
            return items
        cursor = f"{'&' if '?' in path else '?'}after={quote(str(answer['next']))}"
    return None


def ask_everything(get, first_month, last_month):
    """Answers by path. A customer's timeline ends with the forecast."""
    months = f"from={first_month}&to={last_month}"
    lists = ("plans", "customers", "subscriptions", "invoices", "payments", "events", "webhooks")
    paths = [
        "/seller",
        *(f"/{name}" for name in lists),
        *(f"/reports/revenue?{months}&basis={basis}" for basis in BASES),
        *(f"/reports/{name}?{months}" for name in REPORTS),
        "/reports/mrr",
        "/reports/receivables",
    ]
    answers = {path: ask(get, path) for path in paths}
    assert None not in answers.values(), [path for path in paths if answers[path] is None]
    for customer in answers["/customers"]:
        for part in ("access", "timeline", "messages"):
            path = f"/customers/{quote(customer['id'])}/{part}"
            answers[path] = ask(get, path)
    for event in answers["/events"]:
        if event["type"] in ("payment.refunded", "refund.failed"):
            path = f"/payments/{event['data'].get('payment') or event['data']['id']}/refunds"
            answers[path] = ask(get, path)
    return answers


def standing(get):
    """By customer, what billing has come to, less the ids and numbers that differ from one run to the next."""
    fields = {
        "/subscriptions": ("plan", "quantity", "price", "status", "access", "paid_until", "grace_ends_on"),
        "/invoices": ("issue_date", "total", "balance", "status"),
        "/payments": ("date", "amount"),
    }
    found = {}
    for path, names in fields.items():
        for item in ask(get, path):
            found.setdefault(item["customer"], []).append(" ".join(str(item[name]) for name in names))
    return {customer: sorted(lines) for customer, lines in found.items()}
