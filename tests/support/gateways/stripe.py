import hashlib
import hmac
import json
import re
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

from tests.support.gateways import stripe_types
from tests.support.gateways.gateway import Delivery, FakeGateway, Payment
from tests.support.gateways.server import Rejection, Reply

PREFIXES = {"card": "pm", "payment": "pi", "refund": "re", "dispute": "dp"}
STATUSES = {"new": "requires_payment_method", "declined": "requires_payment_method", "paid": "succeeded"}
STATUSES |= {"processing": "processing", "cancelled": "canceled", "challenged": "requires_action"}
INTENT_FIELDS = {"amount", "currency", "customer", "description", "metadata", "allowed_payment_method_types"}
INTENT_FIELDS |= {"capture_method"}
CONFIRM_FIELDS = {"payment_method", "off_session", "expand"}
SESSION_FIELDS = {
    *(
        "mode",
        "customer",
        "customer_email",
        "client_reference_id",
        "metadata",
        "allowed_payment_method_types",
    ),
    *("adaptive_pricing", "line_items", "payment_intent_data", "setup_intent_data", "currency", "locale"),
    *("success_url", "cancel_url", "expires_at", "managed_payments"),
}


def error(code, message, kind="invalid_request_error", **more):
    return {"error": {"type": kind, "code": code, "message": message, **more}}


def require(condition, code, message="Invalid request", status=400, **more):
    if not condition:
        raise Rejection(error(code, message, **more), status)


def form(request, allowed=None):
    """Nested parameters as dictionaries; a list is one with the keys "0", "1" and so on."""
    fields = {}
    for name, value in [*request.query.items(), *parse_qsl(request.body.decode())]:
        *parents, last = re.findall(r"[^\[\]]+", name)
        level = fields
        for parent in parents:
            level = level.setdefault(parent, {})
        level[last] = value
    require("payment_method_types" not in fields, "payment_method_types_no_longer_supported")
    require(allowed is None or fields.keys() <= allowed, "parameter_unknown")
    return fields


def expansions(request, under=""):
    paths = form(request).get("expand", {}).values()
    return {path.removeprefix(under) for path in paths if path.startswith(under)}


class FakeStripe(FakeGateway):
    name, adapter = "stripe", "payments.gateways.stripe.Stripe"
    secret_option, webhook_secret = "secret_key", "whsec_fake"
    currency = "USD"
    decline_codes = {
        "insufficient_funds": "insufficient_funds",
        "card_expired": "expired_card",
        "permission_revoked": "revocation_of_authorization",
        "stolen": "stolen_card",
    }
    routes = (
        ("POST", "/v1/customers", "other", "create_customer"),
        ("POST", "/v1/payment_intents", "prepare", "create_intent"),
        ("GET", "/v1/payment_intents", "read", "list_intents"),
        ("GET", "/v1/payment_intents/([^/]+)", "read", "get_intent"),
        ("POST", "/v1/payment_intents/([^/]+)/confirm", "charge", "confirm_intent"),
        ("POST", "/v1/payment_intents/([^/]+)/cancel", "cancel", "cancel_intent"),
        ("POST", "/v1/checkout/sessions", "page", "create_session"),
        ("GET", "/v1/checkout/sessions/([^/]+)", "read", "get_session"),
        ("POST", "/v1/checkout/sessions/([^/]+)/expire", "cancel", "expire_session"),
        ("GET", "/v1/payment_methods/([^/]+)", "read", "get_method"),
        ("POST", "/v1/payment_methods/([^/]+)/detach", "other", "detach_method"),
        ("POST", "/v1/refunds", "refund", "create_refund"),
        ("GET", "/v1/refunds", "read", "list_refunds"),
        ("GET", "/v1/disputes", "read", "list_disputes"),
        ("GET", "/v1/account", "read", "get_account"),
    )
    advice_code = None
    charges_enabled = True

    @property
    def secret(self):
        return f"sk_{'live' if self.live else 'test'}_fake"

    def options(self):
        # Roubles too, so that one scenario can run against every fake.
        keys = {"secret_key": self.secret, "webhook_secret": self.webhook_secret}
        return super().options() | keys | {"minimums": {"USD": 50, "RUB": 100}}

    def return_refund(self, refund_id):
        """The payer's bank sends back a refund that had succeeded."""
        self.refunds[refund_id].status = "failed"
        self.announce_refund(self.refunds[refund_id])
        self.after_work()

    def new_id(self, kind):
        return f"{PREFIXES.get(kind, kind)}_F{super().new_id(kind)}"

    def judge_request(self, request):
        return stripe_types.check_request(request.method, request.path, form(request))

    def judge_reply(self, request, reply):
        return stripe_types.check_reply(reply.body)

    def get_account(self, request):
        return {"id": "acct_fake", "object": "account", "charges_enabled": self.charges_enabled}

    def serve(self, request, work):
        offered = request.headers.get("authorization", "").removeprefix("Bearer ")
        if offered != self.secret:
            return Reply(error(None, f"Invalid API Key provided: {offered}"), 401)
        if request.headers.get("stripe-version") != "2026-12-16.endive":
            return Reply(error(None, "This fake speaks one version only"), 400)
        key = request.headers.get("idempotency-key") if request.method == "POST" else None
        first, reply = self.recall(key)
        if first and (first.path, first.body) != (request.path, request.body):
            return Reply(error(None, "The key was used with other parameters", "idempotency_error"), 400)
        if first:
            return Reply(reply.body, reply.status, {"Idempotent-Replayed": "true"})
        reply = work()
        if key and reply.status in (200, 402):
            self.remember(key, request, reply)
        return reply

    def breakdown(self, request, status):
        reply = Reply(error("rate_limit" if status == 429 else None, "Try later", "api_error"), status)
        if status == 500 and "idempotency-key" in request.headers:  # a replay gets the same 500
            self.remember(request.headers["idempotency-key"], request, reply)
        return reply

    def create_customer(self, request):
        return {"id": self.new_id("cus"), "object": "customer", **form(request, {"email", "metadata"})}

    def create_intent(self, request):
        fields = form(request, INTENT_FIELDS)
        require(fields["currency"].islower(), "invalid_currency")
        require(int(fields["amount"]) >= 50, "amount_too_small")
        return self.show(
            self.intent_from(fields, int(fields["amount"]), fields["currency"], fields.get("customer"))
        )

    def get_intent(self, request, intent_id):
        return self.show(self.lookup(self.payments, intent_id), expansions(request))

    def list_intents(self, request):
        return self.listing(
            request, [self.show(each, expansions(request, "data.")) for each in self.payments.values()]
        )

    def confirm_intent(self, request, intent_id):
        intent, token = self.lookup(self.payments, intent_id), form(request, CONFIRM_FIELDS)["payment_method"]
        require(intent.status in ("new", "declined"), "payment_intent_unexpected_state")
        card = self.cards.get(token)
        require(card, "resource_missing", f"No such PaymentMethod: '{token}'", param="payment_method")
        require(card.active and card.customer == intent.customer, None, "It may not be used again.")
        self.authorise(intent, card)
        shown = self.show(intent, expansions(request))
        if intent.status == "declined":
            raise Rejection({"error": shown["last_payment_error"] | {"payment_intent": shown}}, 402)
        return shown

    def cancel_intent(self, request, intent_id):
        intent = self.lookup(self.payments, intent_id)
        require(intent.status in ("new", "declined", "challenged"), "payment_intent_unexpected_state")
        intent.status, intent.code = "cancelled", ""
        self.announce_payment(intent)
        return self.show(intent)

    def create_session(self, request):
        fields = form(request, SESSION_FIELDS)
        require(self.charges_enabled, None, "Your account cannot currently make live charges.")
        # A new account has Managed Payments on, and then Stripe chooses the ways to pay.
        is_managed = fields.get("managed_payments", {}).get("enabled") != "false"
        require(not (is_managed and "allowed_payment_method_types" in fields), None, "Unsupported parameter")
        is_setup, now = fields["mode"] == "setup", self.clock()
        expires_at = datetime.fromtimestamp(int(fields.get("expires_at", now.timestamp() + 86400)), UTC)
        require(timedelta(minutes=30) <= expires_at - now <= timedelta(hours=24), "parameter_invalid_integer")
        require(
            fields.get("success_url") and ("currency" if is_setup else "line_items") in fields,
            "parameter_missing",
        )
        is_kept = is_setup or fields.get("payment_intent_data", {}).get("setup_future_usage") == "off_session"
        key = fields.get("client_reference_id", "")
        page = self.new_page(
            self.new_id("cs"), key, is_kept and "customer" in fields, expires_at, details=fields
        )
        return self.show_session(page)

    def get_session(self, request, session_id):
        return self.show_session(self.lookup(self.pages, session_id), request)

    def expire_session(self, request, session_id):
        page = self.lookup(self.pages, session_id)
        require(self.is_open(page), None, "Only an open session can be expired")
        page.status = "closed"
        self.notify("checkout.session.expired", self.show_session(page))
        return self.show_session(page)

    def get_method(self, request, token):
        return self.show_card(self.lookup(self.cards, token))

    def detach_method(self, request, token):
        require(self.lookup(self.cards, token).active, None, "The payment method is not attached")
        self.cards[token].active = False
        return self.show_card(self.cards[token])

    def create_refund(self, request):
        fields = form(request, {"payment_intent", "amount", "metadata"})
        intent = self.lookup(self.payments, fields["payment_intent"])
        require(0 < int(fields["amount"]) <= self.refundable(intent), "amount_too_large")
        is_disputed = any(each.payment is intent and each.status == "open" for each in self.disputes.values())
        require(not is_disputed, "charge_disputed")
        return self.show_refund(
            self.new_refund(intent, int(fields["amount"]), metadata=fields.get("metadata", {}))
        )

    def list_refunds(self, request):
        return self.listing(request, [self.show_refund(refund) for refund in self.refunds.values()])

    def list_disputes(self, request):
        return self.listing(request, [self.show_dispute(dispute) for dispute in self.disputes.values()])

    def listing(self, request, items):
        fields = form(request, {"limit", "starting_after", "created", "customer", "payment_intent", "expand"})
        created, limit = fields.get("created", {}), int(fields.get("limit", 10))
        require(1 <= limit <= 100, "parameter_invalid_integer")
        items = [
            item
            for item in reversed(items)
            if int(created.get("gte", 0)) <= item["created"] < int(created.get("lt", 2**40))
            and all(item[name] == fields[name] for name in ("customer", "payment_intent") if name in fields)
        ]
        if "starting_after" in fields:
            items = items[[item["id"] for item in items].index(fields["starting_after"]) + 1 :]
        return {"object": "list", "data": items[:limit], "has_more": len(items) > limit, "url": request.path}

    def lookup(self, objects, object_id):
        require(object_id in objects, "resource_missing", f"No such object: '{object_id}'", 404)
        return objects[object_id]

    def intent_from(self, fields, amount, currency, customer):
        metadata = fields.get("metadata", {})
        details = {"description": fields.get("description", ""), "customer": customer, "metadata": metadata}
        details["extra"] = {"capture_method": fields.get("capture_method", "automatic_async")}
        return self.new_payment(next(iter(metadata.values()), ""), amount, currency.upper(), **details)

    def submit(self, page, saves_card):
        fields, customer = page.details, page.details.get("customer")
        if fields["mode"] == "setup":
            metadata = fields.get("setup_intent_data", {}).get("metadata", {})
            setup = Payment(
                self.new_id("seti"), page.key, 0, "USD", self.clock(), self.live, metadata=metadata
            )
            page.payment = setup
        elif not page.payment:
            price, data = fields["line_items"]["0"]["price_data"], fields.get("payment_intent_data", {})
            page.payment = self.intent_from(data, int(price["unit_amount"]), price["currency"], customer)
        card = self.save_card(customer)
        card.active = bool(saves_card)
        self.authorise(page.payment, card)
        if page.payment.status != "declined":
            page.status = "done"
            self.notify("checkout.session.completed", self.show_session(page))

    def show(self, intent, expand=()):
        card = intent.card if intent.status != "declined" else None
        shown = {
            "id": intent.id,
            "object": "payment_intent" if intent.amount else "setup_intent",
            "status": STATUSES[intent.status],
            "customer": intent.customer or None,
            "client_secret": f"{intent.id}_secret_fake",
            "payment_method": card and (self.show_card(card) if "payment_method" in expand else card.token),
            "livemode": intent.live,
            "created": int(intent.created_at.timestamp()),
            "metadata": intent.metadata,
        }
        if intent.amount:
            shown |= {
                "amount": intent.amount,
                "amount_received": intent.amount if intent.status == "paid" else 0,
                "currency": intent.currency.lower(),
                "latest_charge": f"ch_{intent.id[3:]}" if intent.paid_at else None,
                "last_payment_error": None,
            }
        if intent.paid_at and "latest_charge.balance_transaction" in expand:
            entry = {"fee": intent.fee, "currency": intent.currency.lower()}
            shown["latest_charge"] = {
                "created": int(intent.paid_at.timestamp()),
                # An asynchronous capture fills it in later.
                "balance_transaction": None
                if intent.extra.get("capture_method") == "automatic_async"
                else entry,
                "payment_method_details": card and {"type": "card", "card": self.show_card(card)["card"]},
            }
        if intent.code:
            codes = {"decline_code": intent.code, "advice_code": self.advice_code}
            name = "last_payment_error" if intent.amount else "last_setup_error"
            shown[name] = error("card_declined", "Declined.", "card_error", **codes)["error"]
        return shown

    def show_card(self, card):
        details = {
            "brand": "visa",
            "last4": card.last4,
            "exp_year": card.expiry[0],
            "exp_month": card.expiry[1],
        }
        customer = card.customer if card.active else None
        return {"id": card.token, "object": "payment_method", "customer": customer, "card": details}

    def show_session(self, page, request=None):
        name, intent = f"{page.details['mode']}_intent", page.payment
        expand = expansions(request, f"{name}.") if request else ()
        return {
            "id": page.id,
            "object": "checkout.session",
            "status": "complete" if page.status == "done" else "open" if self.is_open(page) else "expired",
            "payment_status": "paid" if intent and intent.amount and intent.status == "paid" else "unpaid",
            "url": page.url,
            "livemode": self.live,
            "metadata": page.details.get("metadata", {}),
            "payment_intent": None,
            name: intent and (self.show(intent, expand) if expand else intent.id),
        }

    def show_refund(self, refund):
        return self.show_part(refund, "refund") | {
            "status": refund.status,
            "amount": refund.amount,
            "failure_reason": "expired_or_canceled_card" if refund.status == "failed" else None,
            "metadata": refund.details.get("metadata", {}),
        }

    def show_dispute(self, dispute):
        amount, currency = dispute.payment.amount, dispute.payment.currency.lower()
        entries = [{"amount": -amount, "fee": 1500, "currency": currency}]
        if dispute.status == "won":
            entries.append({"amount": amount, "fee": 0, "currency": currency})
        return self.show_part(dispute, "dispute") | {
            "status": "needs_response" if dispute.status == "open" else dispute.status,
            "amount": amount,
            "reason": "subscription_canceled",
            "evidence_details": {"due_by": int((dispute.created_at + timedelta(days=14)).timestamp())},
            "balance_transactions": [] if dispute.status.startswith("warning") else entries,
        }

    def show_part(self, part, kind):
        of_payment = {"payment_intent": part.payment.id, "currency": part.payment.currency.lower()}
        return {"id": part.id, "object": kind, "created": int(part.created_at.timestamp()), **of_payment}

    def announce_payment(self, intent):
        shown = self.show(intent)
        failed = "payment_failed" if intent.amount else "setup_failed"
        self.notify(f"{shown['object']}.{failed if intent.code else shown['status']}", shown)

    def announce_refund(self, refund):
        self.notify(
            "refund.failed" if refund.status == "failed" else "refund.updated", self.show_refund(refund)
        )

    def announce_dispute(self, dispute):
        self.notify(
            f"charge.dispute.{'created' if dispute.status == 'open' else 'closed'}",
            self.show_dispute(dispute),
        )

    def notify(self, kind, subject):
        event = {"id": self.new_id("evt"), "object": "event", "type": kind, "livemode": self.live}
        body = json.dumps(
            event | {"created": int(self.clock().timestamp()), "data": {"object": subject}}
        ).encode()
        sent_at = int(time.time())  # real time: a signature's age is not judged on the billing clock
        signature = hmac.new(
            self.webhook_secret.encode(), b"%d.%b" % (sent_at, body), hashlib.sha256
        ).hexdigest()
        headers = {"content-type": "application/json", "stripe-signature": f"t={sent_at},v1={signature}"}
        self.post(Delivery(body, headers, "", "3.18.12.63"))
