"""The ways in over HTTP: staff post the admin's forms, the product calls the API, and customers post the portal's."""

import secrets
from datetime import date

from django.contrib.admin.models import LogEntry
from django.db.models import Model
from django.test import Client

from core import clock, money
from customers import locking
from payments.models import Payment
from portal.rendering import address
from subscriptions.models import Plan

# By the admin's name for the same thing.
PORTAL_PAGES = {
    "change-plan": "change",
    "undo-change": "undo_change",
    "set-collection": "method",
    "cancel": "cancel",
    "resume": "resume",
    "invoice-to-return": "return",
    "set-add-on": "add_ons",
    "use-promo-code": "promo_code",
    "set-cap": "cap",
    "lift-cap": "cap",
    "pause-subscription": "pause",
    "move-pause": "pause",
    "call-off-pause": "end_pause",
    "end-pause": "end_pause",
    "top-up": "balance",
}
API_CALLS = {
    "subscribe": ("POST", "/subscriptions"),
    "change-plan": ("POST", "/subscriptions/{id}/change"),
    "undo-change": ("DELETE", "/subscriptions/{id}/change"),
    "cancel": ("POST", "/subscriptions/{id}/cancel"),
    "resume": ("POST", "/subscriptions/{id}/resume"),
    "confirm-payment": ("POST", "/invoices/{number}/payments"),
    "refund": ("POST", "/payments/{id}/refunds"),
    "record-refund": ("POST", "/payments/{id}/refunds"),
    "set-add-on": ("PUT", "/subscriptions/{id}/add-ons/{plan}"),
    "use-promo-code": ("POST", "/subscriptions/{id}/promo-code"),
    "set-cap": ("PUT", "/subscriptions/{id}/usage-cap"),
    "lift-cap": ("DELETE", "/subscriptions/{id}/usage-cap"),
    "pause-subscription": ("POST", "/subscriptions/{id}/pause"),
    "move-pause": ("POST", "/subscriptions/{id}/pause"),
    "call-off-pause": ("DELETE", "/subscriptions/{id}/pause"),
    "end-pause": ("DELETE", "/subscriptions/{id}/pause"),
    "top-up": ("POST", "/customers/{id}/top-ups"),
    "give-credit": ("POST", "/customers/{id}/credit"),
    "sell": ("POST", "/invoices"),
}
API_NAMES = {"ends_access": "end_access", "received_on": "date", "cap": "amount"}


class OverHttp:
    """What `Selling` asks of a subclass. It needs `admin`, `api` and `world`."""

    def account(self, who):
        return locking.snapshot(self.customers[who], now=clock.now())

    def staff(self, slug, target, **data):
        form = {"once": secrets.token_hex(16)}
        for index, line in enumerate(data.pop("lines", [])):
            form |= {f"{name}_{index}": value for name, value in _in_roubles(line).items()}
        form |= {f"add_on_{plan.code}": number for plan, number in data.pop("add_ons", {}).items()}
        form |= {name: getattr(value, "pk", value) for name, value in _in_roubles(data).items()}
        before = LogEntry.objects.count()
        answer = self.admin.send(slug, target, **form)
        if answer.status_code == 200 and answer.context.get("preview"):
            answer = self.admin.send(slug, target, **form, seen=answer.context["seen"])
        assert answer.status_code in (200, 302), answer.text
        if answer.status_code == 200:
            assert set(errors := answer.context["form"].errors) == {"__all__"}, errors
        done = LogEntry.objects.count() > before
        if done and slug == "approve-suspension":
            self.world.approved.add(target.customer_id)
        self.accepted[slug] += done
        return done

    def customer(self, door, slug, row, **data):
        if door == "portal":
            done = self._post_to_portal(PORTAL_PAGES[slug], row, data)
        else:
            done = self._call_api(*API_CALLS[slug], row, data)
        self.accepted[f"{door} {slug}"] += done
        return done

    def book(self, invoice, amount):
        paid = {"amount": amount, "received_on": clock.now().date()}
        self.staff("confirm-payment", invoice, reference=f"order {Payment.objects.count() + 1}", **paid)

    def record(self, events):
        sent = [
            {**event._asdict(), "quantity": str(event.quantity), "at": event.at.isoformat()}
            for event in events
        ]
        new = self.api.post("/usage", {"events": sent})["accepted"]
        self.accepted["usage"] += new
        return new

    def _post_to_portal(self, page, row, data):
        browser, customer = Client(), getattr(row, "customer", row)
        browser.get(self.api.post(f"/customers/{customer.external_id}/portal")["url"])
        url = address(customer.id, page, *([] if row is customer else [row.id]))
        fields = {name: _as_json(value) for name, value in _in_roubles(data).items() if value is not False}
        answer = browser.post(url, fields)
        if answer.status_code == 200:
            answer = browser.post(url, answer.context["hidden"])
        assert answer.status_code in (302, 400, 409), answer.text
        assert "sign-in" not in answer.get("Location", "")
        return answer.status_code == 302

    def _call_api(self, method, path, row, data):
        body = {API_NAMES.get(name, name): _as_json(value) for name, value in _in_roubles(data).items()}
        if body.pop("next_period", False):
            body["when"] = "next_period"
        if path in ("/subscriptions", "/invoices"):
            body["customer"] = row.external_id
        if "lines" in body:
            body["lines"] = [_in_roubles(line) for line in body["lines"]]
        if "add_ons" in body:
            body["add_ons"] = [
                {"plan": plan.code, "quantity": number} for plan, number in body["add_ons"].items()
            ]
        names = {**vars(row), "id": row.external_id if "/customers" in path else row.id}
        answer = self.api.send(method, path.format(**names, plan=body.pop("add_on", "")), body or None)
        assert answer.status_code < 500, answer.text
        assert answer.json().get("code") != "invalid_request", answer.text
        return answer.status_code < 300


def _in_roubles(data):
    given = {name: value for name, value in data.items() if value not in (None, "")}
    return given | {name: money.to_text(given[name]) for name in ("amount", "price", "cap") if name in given}


def _as_json(value):
    if isinstance(value, Model):
        return value.code if isinstance(value, Plan) else value.number
    return str(value) if isinstance(value, date) else value
