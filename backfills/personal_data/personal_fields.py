"""Which stored text can be personal, and what takes its place.

Every text or JSON field of a model that `rows_about` finds is either in ERASED or in KEPT, unless it is limited
to choices or its rows are DELETED. A test holds new fields to that.
"""

import re
from collections.abc import Callable
from typing import Any

from customers.models import ERASED_MAILBOX
from invoices.models import new_token
from subscriptions.models import Reason

GONE = "—"
ANONYMISED_ID = "anonymised-"

# Under any other key of stored JSON, text is taken to be personal.
_IMPERSONAL_KEY = re.compile(
    r"(.*_)?(id|date|on|until|start|end|plan|status|amount)|key|customer_key|number|invoices|currency|language"
    r"|total|balance|price|refunded|written_off|vat|vat_rate|access|collection|source|status_reason|policy"
    r"|gateway|(account_)?decline|outflow|leaving|letter|why|hold|old|columns|fields|brand"
    r"|kind|verdict|method|mode|payment|respond_by|created_at"
    r"|subscription|meter|quantity|included|cap|usage_cap|credit|available|code|promo_code|corrects"
)


def scrub(value: Any, key: str = "") -> Any:
    """The same shape, with numbers, dates and codes, and without free text."""
    if isinstance(value, dict):
        return {name: scrub(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [scrub(item, key) for item in value]
    is_code = _IMPERSONAL_KEY.fullmatch(key) or (key == "reason" and value in Reason.values)
    return GONE if value and isinstance(value, str) and not is_code else value


def _blank(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, "")


def _event_data(event: Any) -> Any:
    return {**scrub(event.data), "customer": f"{ANONYMISED_ID}{event.customer_id.hex}"}


def _refunds_id(payment: Any) -> str:
    """Nothing else ties a refund that came back to the payment that it left."""
    is_id = payment.source == payment.Source.RETURNED and re.fullmatch(r"[0-9a-f-]{36}", payment.reference)
    return payment.reference if is_id else ""


def _scrubbed(name: str) -> dict[str, Callable[[Any], Any]]:
    return {name: lambda row: scrub(getattr(row, name))}


# By model and field: the new value, or a function of the row that gives it.
ERASED: dict[str, dict[str, Any]] = {
    "customers.customer": {
        "external_id": lambda customer: f"{ANONYMISED_ID}{customer.id.hex}",
        "name": lambda customer: f"{GONE} {customer.id.hex[-8:]}",
        "email": lambda customer: f"{customer.id.hex}{ERASED_MAILBOX}",
        "extra_emails": [],
        **_blank("inn", "kpp", "address", "contract", "edo_id", "parked_error"),
    },
    "customers.emailchange": _blank("new_email") | {"old_contacts": [""]},
    "customers.timelineentry": _scrubbed("data"),
    "customers.stafftask": _scrubbed("data"),
    "notifications.message": _blank("recipients", "subject", "text", "html", "note"),
    "notifications.delivery": _blank("address", "error"),
    "notifications.event": {"data": _event_data},
    "notifications.webhook": _blank("error"),
    "invoices.invoice": {
        "title": GONE,
        "buyer": {"name": GONE, **_blank("inn", "kpp", "address", "contract")},
        "token": lambda invoice: new_token(),
    },
    "invoices.invoiceline": {"description": GONE},
    "invoices.creditnote": {"reason": GONE},
    "invoices.act": {"buyer": {"name": GONE, **_blank("inn", "kpp", "address", "contract")}},
    "invoices.actline": {"description": GONE},
    "invoices.givencredit": _blank("reason"),
    "subscriptions.subscription": _blank("leaving_comment"),
    "payments.consent": _blank("wording", "ip_address"),
    "payments.card": {"expires_on": None, **_blank("encrypted_token", "gateway_customer", "last4", "bank")},
    "payments.attempt": {**_scrubbed("request"), **_blank("url", "return_url", "detail")},
    "payments.receivedcallback": _blank("sender", "body", "note")
    | {
        "hint": lambda callback: {**callback.hint, "receipt": None},
        # That of a receipt is a link to it.
        "hint_reference": lambda callback: "" if callback.hint.get("receipt") else callback.hint_reference,
    },
    "payments.difference": _blank("note"),
    "payments.carddeletion": _blank("last4"),
    "payments.payment": {"reference": _refunds_id},
    "payments.outflow": {"reason": GONE},
    "payments.followup": _blank("error"),
    "payments.refund": {
        "reason": GONE,
        **_scrubbed("receipt"),
        **_blank("reference", "request_key", "detail"),
    },
    "payments.receipt": {
        **_scrubbed("lines"),
        **_scrubbed("standing"),
        **_blank("email", "url", "fiscal_data", "detail"),
    },
    "payments.dispute": _blank("reason", "reminder_error"),
    "payments.activitynote": {"text": GONE, **_blank("ip_address")},
    "payments.banktransfer": _blank(
        "purpose", "unbroken_purpose", "payer_name", "payer_inn", "payer_kpp", "payer_account", "payer_bik"
    ),
    "dunning.hold": _blank("note"),
    "backoffice.importrecord": {"values": {}},
    "sandbox.testpage": _scrubbed("order"),
}

# An event's id is the product's own text, and cannot be blanked. The totals of its day stay.
DELETED = ["subscriptions.usageevent", "subscriptions.usagearrival"]

# Codes, document numbers, the seller's and the staff's own details, and the keys that stop a second booking.
KEPT: dict[str, str] = {
    "customers.timelineentry": "kind actor",
    "customers.searchtext": "bare_name text",  # a trigger rewrites them from the customer's own fields
    "customers.stafftask": "kind about closed_by",
    "notifications.message": "kind key thread named_days",
    "notifications.event": "type",
    "invoices.invoice": "number currency language seller",
    "invoices.creditnote": "number",
    "invoices.act": "number currency seller",
    "invoices.actline": "item item_name",
    "subscriptions.subscription": "leaving_reason add_ons usage_told",
    "subscriptions.concession": "promo_code",
    "subscriptions.usageperiod": "tariff",
    "invoices.accrual": "promo_code",
    "invoices.givencredit": "booked_by",
    "payments.consent": "interval rates",
    "payments.card": "gateway brand",
    "payments.attempt": "gateway purpose reference code also_pays trial_extras",
    "payments.orderkey": "gateway",
    "payments.receivedcallback": "gateway topic hint_payment_id",
    "payments.difference": "gateway external_id order_key currency settled_by",
    # Until the gateway has deleted the card, a day at most.
    "payments.carddeletion": "gateway encrypted_token gateway_customer",
    "payments.payment": "gateway external_id currency booked_by",
    "payments.importedcharge": "gateway external_id",
    "payments.outflow": "booked_by",
    "payments.followup": "gateway subject",
    "payments.refund": "requested_by gateway external_id code",
    "payments.receipt": "gateway external_id",
    "payments.dispute": "reference entered_by external_id reported_state closed_by",
    "payments.banktransfer": "key twin_key content_key loose_key account currency document_number bank_id "
    "flags reason decided_by refused_invoices",
    "invoices.receivable": "thread rates",
    "dunning.case": "held_for",
    "dunning.hold": "thread created_by",
    "reports.entry": "kind currency",
    "reports.debt": "currency",
    "reports.chase": "currency decline gateway",
}
