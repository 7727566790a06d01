import json
import operator
import re
from base64 import b64encode
from datetime import datetime, timedelta
from uuid import uuid4

from tests.support.gateways import specs
from tests.support.gateways.gateway import Card, Delivery, FakeGateway, Payment
from tests.support.gateways.server import Rejection, Reply

STATUSES = {"new": "pending", "processing": "pending", "held": "waiting_for_capture", "paid": "succeeded"}
HOLD_LASTS = timedelta(days=7)
COMPARISONS = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}


def error(code, description, parameter=None):
    named = {"parameter": parameter} if parameter else {}
    return {"type": "error", "id": str(uuid4()), "code": code, "description": description, **named}


def require(condition, parameter, description="Invalid parameter"):
    if not condition:
        raise Rejection(error("invalid_request", description, parameter), 400)


def kopecks(amount):
    require(isinstance(amount["value"], str) and re.fullmatch(r"\d+\.\d\d", amount["value"]), "amount")
    return int(amount["value"].replace(".", ""))


def money(amount):
    return {"value": f"{amount // 100}.{amount % 100:02}", "currency": "RUB"}


def stamp(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class FakeYooKassa(FakeGateway):
    name, adapter = "yookassa", "payments.gateways.yookassa.YooKassa"
    secret, secret_option = "live_fakeYooKassaSecret", "secret_key"
    decline_codes = {
        "insufficient_funds": "insufficient_funds",
        "card_expired": "card_expired",
        "permission_revoked": "permission_revoked",
        "stolen": "fraud_suspected",
    }
    routes = (
        ("POST", "/payments", "charge", "create_payment"),
        ("GET", "/payments", "read", "list_payments"),
        ("GET", "/payments/([^/]+)", "read", "get_payment"),
        ("POST", "/payments/([^/]+)/capture", "capture", "capture_payment"),
        ("POST", "/payments/([^/]+)/cancel", "cancel", "cancel_payment"),
        ("POST", "/refunds", "refund", "create_refund"),
        ("GET", "/refunds", "read", "list_refunds"),
        ("POST", "/payment_methods", "page", "create_binding"),
        ("GET", "/payment_methods/([^/]+)", "read", "get_binding"),
        ("POST", "/receipts", "receipt", "create_receipt"),
        ("GET", "/receipts", "read", "list_receipts"),
        ("GET", "/me", "read", "get_shop"),
    )
    # What a manager turns on, and what the description leaves open.
    is_enabled = binds_without_money = shows_its_settings = True

    def options(self):
        return super().options() | {
            "shop_id": "100001",
            "secret_key": self.secret,
            "sbp": True,
            "receipts": False,
        }

    def new_id(self, kind):
        return ("rt-" if kind == "receipt" else "") + f"30aa0001-000f-5000-8000-{super().new_id(kind):0>12}"

    def operation_of(self, request, operation):
        return "page" if operation == "charge" and "confirmation" in request.json else operation

    def judge_request(self, request):
        body = request.json if request.body else None
        return (
            specs.yookassa().check_request(request.method, request.path, request.query, body)
            if specs.FOLDER
            else []
        )

    def judge_reply(self, request, reply):
        if not specs.FOLDER:
            return []
        return self.telling(
            specs.yookassa().check_reply(request.method, request.path, reply.status, reply.body)
        )

    def telling(self, complaints):
        return [each for each in complaints if not (self.has_own_codes and ".reason:" in each)]

    def serve(self, request, work):
        if (
            request.headers.get("authorization")
            != "Basic " + b64encode(f"100001:{self.secret}".encode()).decode()
        ):
            return Reply(error("invalid_credentials", "Wrong shop id or secret key"), 401)
        self.expire_pages()
        if request.method == "GET":
            return work()
        if request.headers.get("content-type") != "application/json":
            return Reply(b"", 415)
        key = request.headers.get("idempotence-key", "")
        if not 0 < len(key) <= 64:
            return Reply(error("invalid_request", "No key", "Idempotence-Key"), 400)
        first, reply = self.recall(key)
        if first is None:
            reply = work()
            if reply.status == 200:
                self.remember(key, request, reply)
            return reply
        if (first.path, first.body) != (request.path, request.body):
            return Reply(error("invalid_request", "Idempotence key duplicated", "Idempotence-Key"), 400)
        known = reply.body["id"]  # a repeat shows the object as it is now
        if request.path == "/receipts":
            return Reply(self.show_receipt(self.receipts[known]))
        if request.path == "/payment_methods":
            return Reply(self.show_binding(self.pages[known]))
        return Reply(
            self.show(self.payments[known])
            if known in self.payments
            else self.show_refund(self.refunds[known])
        )

    def breakdown(self, request, status):
        return Reply(
            error("too_many_requests" if status == 429 else "internal_server_error", "Try later"), status
        )

    def create_payment(self, request):
        body = request.json
        amount, token = kopecks(body["amount"]), body.get("payment_method_id")
        require(amount >= 100 and body["amount"]["currency"] == "RUB", "amount")
        require(len(body.get("description", "")) <= 128, "description")
        self.check_receipt(body, amount)
        if token:
            require("payment_method_data" not in body, "payment_method_data")
            require(token in self.cards, "payment_method_id", f"Payment method {token} is not saved")
        else:
            require(body["confirmation"].get("return_url"), "confirmation.return_url")
        by_sbp = body.get("payment_method_data", {}).get("type") == "sbp"
        if by_sbp or (token and self.cards[token].is_account):
            require(self.has_sbp, "payment_method_data.type", "Payment method is not available")
            require(body.get("capture"), "capture", "SBP has no holds")
        metadata = body.get("metadata", {})
        payment = self.new_payment(
            next(iter(metadata.values()), ""),
            amount,
            "RUB",
            capture=body.get("capture", False),
            description=body.get("description", ""),
            receipt=body.get("receipt"),
            metadata=metadata,
            by_sbp=by_sbp,
        )
        if token:
            self.charge_saved(payment, self.cards[token])
        else:
            expires_at = self.clock() + timedelta(hours=1)
            self.new_page(
                payment.id, payment.key, body.get("save_payment_method"), expires_at, payment=payment
            )
        return self.show(payment)

    def get_shop(self, request):
        if not self.shows_its_settings:
            raise Rejection(error("forbidden", "Only for partners"), 403)
        till = {"fiscalization": {"enabled": True, "provider": "atol"}} if self.requires_receipts else {}
        status = "enabled" if self.is_enabled else "disabled"
        till["payment_methods"] = ["bank_card", "sberbank", *["sbp"] * self.has_sbp]
        return {"account_id": "100001", "status": status, "test": not self.live, **till}

    def create_binding(self, request):
        if not self.binds_without_money:
            raise Rejection(error("forbidden", "This store can't save payment methods"), 403)
        metadata = request.json.get("metadata", {})
        key = next(iter(metadata.values()), "")
        check = Payment(self.new_id("binding"), key, 0, "RUB", self.clock(), self.live, metadata=metadata)
        check.by_sbp = request.json["type"] == "sbp"
        return self.show_binding(
            self.new_page(check.id, key, True, self.clock() + timedelta(hours=1), payment=check)
        )

    def get_binding(self, request, binding_id):
        if binding_id not in self.pages:
            raise Rejection(error("not_found", f"No payment method {binding_id}"), 404)
        return self.show_binding(self.pages[binding_id])

    def get_payment(self, request, payment_id):
        if payment_id not in self.payments:
            raise Rejection(error("not_found", f"No payment {payment_id}"), 404)
        return self.show(self.payments[payment_id])

    def list_payments(self, request):
        return self.listing(request, [self.show(payment) for payment in self.payments.values()])

    def capture_payment(self, request, payment_id):
        payment = self.payments[payment_id]
        require(payment.status == "held", "payment_id", "Only a held payment can be captured")
        assert not request.json, "a part capture is not faked"
        payment.status, payment.paid_at = "paid", self.clock()
        self.announce_payment(payment)
        self.register_payment(payment)
        return self.show(payment)

    def cancel_payment(self, request, payment_id):
        payment = self.payments[payment_id]
        require(payment.status == "held", "payment_id", "Only a held payment can be cancelled")
        payment.status, payment.code = "cancelled", "canceled_by_merchant"
        self.announce_payment(payment)
        return self.show(payment)

    def create_refund(self, request):
        body = request.json
        payment, amount = self.payments.get(body["payment_id"]), kopecks(body["amount"])
        require(payment, "payment_id")
        require(0 < amount <= self.refundable(payment), "amount")
        if amount == payment.amount:
            require("receipt" not in body, "receipt")
        else:
            self.check_receipt(body, amount)
        return self.show_refund(self.new_refund(payment, amount, body=body, receipt=body.get("receipt")))

    def list_refunds(self, request):
        return self.listing(request, [self.show_refund(refund) for refund in self.refunds.values()])

    def create_receipt(self, request):
        body, refund = request.json, self.refunds.get(request.json.get("refund_id"))
        payment = refund.payment if refund else self.payments.get(body.get("payment_id"))
        require(payment and payment.status == "paid", "payment_id")
        [settlement] = body["settlements"]
        amount = kopecks(settlement["amount"])
        self.check_receipt({"receipt": body}, amount)
        kind = "offset" if settlement["type"] == "prepayment" else body["type"]
        return self.show_receipt(self.new_receipt(kind, amount, body, payment, refund))

    def list_receipts(self, request):
        return self.listing(request, [self.show_receipt(receipt) for receipt in self.receipts.values()])

    def show_receipt(self, receipt):
        numbers = {"fiscal_storage_number": "9288000100115785", "fiscal_attribute": "2617603921"}
        paid_with = "prepayment" if receipt.kind == "offset" else "cashless"
        return {
            "id": receipt.id,
            "type": "refund" if receipt.refund else "payment",
            **({"refund_id": receipt.refund.id} if receipt.refund else {"payment_id": receipt.payment.id}),
            "status": {"issued": "succeeded", "failed": "canceled"}.get(receipt.status, "pending"),
            "items": receipt.body["items"],
            "settlements": [{"type": paid_with, "amount": money(receipt.amount)}],
            **({"fiscal_document_number": receipt.id[-4:], **numbers} if receipt.status == "issued" else {}),
        }

    def listing(self, request, items):
        query = dict(request.query)
        limit, start = int(query.pop("limit", 10)), int(query.pop("cursor", 0))
        require(1 <= limit <= 100, "limit")
        for parameter, value in query.items():
            name, _, bound = parameter.partition(".")
            require(name in ("created_at", "captured_at", "status", "payment_id", "refund_id"), parameter)
            read, passes = (datetime.fromisoformat, COMPARISONS[bound]) if bound else (str, operator.eq)
            items = [item for item in items if name in item and passes(read(item[name]), read(value))]
        more = {"next_cursor": str(start + limit)} if len(items) > start + limit else {}
        return {"type": "list", "items": items[::-1][start : start + limit], **more}

    def check_receipt(self, body, amount):
        receipt = body.get("receipt")
        require(receipt or not self.requires_receipts, "receipt", "Receipt is missing or illegal")
        if receipt:
            items = receipt["items"]
            require(receipt["customer"]["email"], "receipt.customer")
            require(
                sum(kopecks(item["amount"]) * item["quantity"] for item in items) == amount, "receipt.items"
            )
            for item in items:
                require(
                    0 < len(item["description"]) <= 128 and item["vat_code"] in range(1, 13), "receipt.items"
                )

    def expire_pages(self):
        for page in self.pages.values():
            if page.payment.status == "new" and not self.is_open(page):
                page.payment.status, page.payment.code = "expired", "expired_on_confirmation"
                self.announce_payment(page.payment)
            elif page.payment.status == "held" and self.clock() >= page.payment.paid_at + HOLD_LASTS:
                page.payment.status, page.payment.code = "expired", "expired_on_capture"
                self.announce_payment(page.payment)

    def submit(self, page, saves_card):
        page.status, card = "done", None
        if saves_card:  # the token is the id of the payment that saved it
            card = self.cards[page.id] = Card(page.id, "", is_account=page.payment.by_sbp)
        self.authorise(page.payment, card)

    def show(self, payment):
        status = STATUSES.get(payment.status, "canceled")
        shown = {
            "id": payment.id,
            "status": status,
            "paid": payment.status in ("paid", "held"),
            "refundable": self.refundable(payment) > 0,
            "test": not payment.live,
            "amount": money(payment.amount),
            "created_at": stamp(payment.created_at),
            "recipient": {"account_id": "100001", "gateway_id": "200001"},
            "payment_method": self.show_method(payment),
            **payment.extra,
        }
        if payment.metadata:
            shown["metadata"] = payment.metadata
        if status == "succeeded":
            shown |= {
                "captured_at": stamp(payment.paid_at),
                "income_amount": money(payment.amount - payment.fee),
            }
        if status == "waiting_for_capture":
            shown["expires_at"] = stamp(payment.paid_at + HOLD_LASTS)
        if status == "canceled":
            shown["cancellation_details"] = {"party": "payment_network", "reason": payment.code}
        if status == "pending" and payment.id in self.pages:
            shown["confirmation"] = self.show_confirmation(self.pages[payment.id])
        return shown

    def show_confirmation(self, page):
        if page.payment.by_sbp:
            return {"type": "qr", "confirmation_data": page.url}
        return {"type": "redirect", "confirmation_url": page.url}

    def show_method(self, payment):
        card, is_saved = payment.card, bool(payment.card and payment.paid_at)
        shown = {
            "type": "sbp" if payment.by_sbp else payment.wallet or "bank_card",
            "id": card.token if card else payment.id,
            "saved": is_saved,
            "status": "active" if is_saved else "inactive",
        }
        if payment.by_sbp and payment.paid_at:
            bic = {"bic": "044525974"} if payment.amount else {}
            shown["payer_bank_details"] = {"bank_id": "100000000004", **bic}
            if is_saved and self.is_binding_slowly:
                shown |= {"saved": False, "status": "pending"}
        elif card and not (payment.by_sbp or payment.wallet):
            year, month = card.expiry
            expiry = {"expiry_month": f"{month:02}", "expiry_year": str(year)}
            shown["card"] = {"last4": card.last4, "card_type": "Mir", **expiry}
        return shown

    def show_binding(self, page):
        shown = self.show_method(page.payment) | {"holder": {"account_id": "100001"}}
        shown["metadata"] = page.payment.metadata
        if page.payment.status in ("new", "processing"):
            shown |= {"status": "pending", "confirmation": self.show_confirmation(page)}
        return shown

    def show_refund(self, refund):
        echoed = ("description", "metadata")
        shown = {name: value for name, value in refund.details.get("body", {}).items() if name in echoed}
        if refund.status == "failed":
            shown["cancellation_details"] = {"party": "refund_network", "reason": "rejected_by_payee"}
        return shown | {
            "id": refund.id,
            "payment_id": refund.payment.id,
            "status": "canceled" if refund.status == "failed" else refund.status,
            "amount": money(refund.amount),
            "created_at": stamp(refund.created_at),
        }

    def announce_payment(self, payment):
        if payment.amount:
            shown = self.show(payment)
            self.notify(f"payment.{shown['status']}", shown)
        elif payment.card and payment.paid_at:  # a binding that fails is not announced
            self.notify("payment_method.active", self.show_binding(self.pages[payment.id]))

    def announce_receipt(self, receipt):
        """There is no callback."""
        if receipt.kind == "payment":
            receipt.payment.extra["receipt_registration"] = (
                "succeeded" if receipt.status == "issued" else "canceled"
            )

    def announce_refund(self, refund):
        if refund.status == "succeeded":
            self.notify("refund.succeeded", self.show_refund(refund))

    def notify(self, event, subject):
        body = json.dumps({"type": "notification", "event": event, "object": subject}).encode()
        self.post(Delivery(body, {"content-type": "application/json"}, "", "185.71.76.5"))
