import hashlib
import hmac
import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import unquote_plus, urlencode

from tests.support.gateways import specs
from tests.support.gateways.gateway import Delivery, FakeGateway
from tests.support.gateways.server import Rejection, Reply

STATUSES = {
    "new": "Created",
    "processing": "AwaitingAuthentication",
    "held": "Authorized",
    "paid": "Completed",
    "declined": "Declined",
    "cancelled": "Cancelled",
    "pending": "Pending",
    "succeeded": "Completed",
    "failed": "Declined",
}


def require(condition, message):
    if not condition:
        raise Rejection({"Success": False, "Message": message})


def kopecks(amount):
    require(isinstance(amount, int | Decimal) and amount > 0 and amount * 100 % 1 == 0, "Amount is invalid")
    return int(amount * 100)


def done(model=None, success=True):
    return {"Success": success, "Message": None, "Model": model}


def dates(moment):
    return {
        "CreatedDate": f"/Date({int(moment.timestamp() * 1000)})/",
        "CreatedDateIso": moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S"),
    }


class FakeCloudPayments(FakeGateway):
    name, adapter = "cloudpayments", "payments.gateways.cloudpayments.CloudPayments"
    secret, secret_option = "fakeCloudApiSecret", "api_secret"
    key_lifetime = timedelta(hours=1)
    decline_codes = {
        "insufficient_funds": "5051",
        "card_expired": "5054",
        "permission_revoked": "5017",
        "stolen": "5043",
    }
    sbp_decline_codes = {"permission_revoked": "6010"}
    routes = (
        ("POST", "/kkt/receipt", "receipt", "create_receipt"),
        ("POST", "/kkt/receipt/status/get", "read", "get_receipt_status"),
        ("POST", "/payments/qr/sbp/link", "page", "create_link"),
        ("POST", "/test", "read", "ping"),
        ("POST", "/payments/tokens/charge", "charge", "charge"),
        ("POST", "/payments/get", "read", "get"),
        ("POST", "/payments/find", "read", "find"),
        ("POST", "/v2/payments/list", "read", "list_transactions"),
        ("POST", "/payments/void", "cancel", "void"),
        ("POST", "/payments/refund", "refund", "refund"),
        ("POST", "/orders/create", "page", "create_order"),
        ("POST", "/orders/cancel", "cancel", "cancel_order"),
        ("POST", "/chargebacks/list", "read", "list_chargebacks"),
        ("POST", r"/site/notifications/(\w+)/get", "read", "get_notifications"),
    )
    # What the gateway leaves unsaid or to the terminal's settings.
    refunds_show_json_data = True
    refunds_name_their_payment = True
    confirms_holds = False
    find_is_blind = False
    muted_topics = ()
    announces_failed_receipts = True

    def options(self):
        return super().options() | {
            "public_id": "pk_fake",
            "api_secret": self.secret,
            "sbp": True,
            "receipts": False,
        }

    def new_id(self, kind):
        return ("tk_" if kind == "card" else "") + super().new_id(kind)

    def judge_request(self, request):
        if request.path.startswith("/kkt/"):  # CloudKassir is documented apart
            return []
        return specs.check_cloudpayments(request.path, request.json) if specs.FOLDER and request.json else []

    def serve(self, request, work):
        if (
            request.headers.get("authorization")
            != "Basic " + b64encode(f"pk_fake:{self.secret}".encode()).decode()
        ):
            return Reply(b"", 401)
        key = request.headers.get("x-request-id")
        reply = self.recall(key)[1] or work()
        if key and reply.body["Success"]:
            self.remember(key, request, reply)
        return reply

    def breakdown(self, request, status):
        return Reply(b"", status)

    def ping(self, request):
        return {"Success": True, "Message": "pong"}

    def get_notifications(self, request, topic):
        settings = {"Address": "https://billing.example", "HttpMethod": "POST", "Encoding": "UTF8"}
        return done({"IsEnabled": topic not in self.muted_topics, "Format": "CloudPayments", **settings})

    def charge(self, request):
        body = request.json
        card = self.cards.get(body["Token"])
        require(
            body.get("TrInitiatorCode") == 1 or "PaymentScheduled" in body, "PaymentScheduled is required"
        )
        require(card and card.customer == body["AccountId"], f"Token {body['Token']} is unknown")
        payment = self.payment_from(body)
        self.charge_saved(payment, card)
        return done(self.show(payment), payment.status == "paid" or (card.is_account and not payment.code))

    def get(self, request):
        wanted = str(request.json["TransactionId"])
        if wanted in self.refunds:
            return done(self.show_refund(self.refunds[wanted]))
        require(wanted in self.payments, "Not found")
        return done(self.show(self.payments[wanted]), self.payments[wanted].status != "declined")

    def find(self, request):
        found = [payment for payment in self.payments.values() if payment.key == request.json["InvoiceId"]]
        require(found and not self.find_is_blind, "Not found")
        return done(self.show(found[-1]) | {"Token": None}, found[-1].status != "declined")

    def list_transactions(self, request):
        rows = [(each.created_at, each) for each in (*self.payments.values(), *self.refunds.values())]
        page = self.page_of(request, rows)
        return done([self.show_refund(each) if each.id in self.refunds else self.show(each) for each in page])

    def void(self, request):
        payment = self.payments[str(request.json["TransactionId"])]
        require(payment.status == "held", "Only a hold can be voided")
        payment.status = "cancelled"
        self.notify("cancel", {"TransactionId": payment.id, "InvoiceId": payment.key}, payment.amount)
        return done()

    def refund(self, request):
        body = request.json
        payment, amount = self.payments.get(str(body["TransactionId"])), kopecks(body["Amount"])
        require(payment and amount <= self.refundable(payment), "Amount is more than can be refunded")
        receipt = self.receipt_from(body, amount)
        refund = self.new_refund(payment, amount, data=body.get("JsonData"), receipt=receipt)
        return done({"TransactionId": int(refund.id)})

    def create_receipt(self, request):
        body, receipt = request.json, request.json["CustomerReceipt"]
        require(body["Inn"] and body["Type"] in ("Income", "IncomeReturn"), "Inn and Type are required")
        amount = sum(kopecks(item["amount"]) for item in receipt["Items"])
        require(amount == sum(map(kopecks, receipt["amounts"].values())), "The receipt does not add up")
        is_offset = "advancePayment" in receipt["amounts"]
        kind = "refund" if body["Type"] == "IncomeReturn" else "offset" if is_offset else "payment"
        queued = self.new_receipt(kind, amount, receipt, None, key=body["InvoiceId"])
        return done({"Id": queued.id, "ErrorCode": 0}) | {"Message": "Queued"}

    def get_receipt_status(self, request):
        require(request.json["Id"] in self.receipts, "Not found")
        return done(
            {"issued": "Processed", "failed": "Error"}.get(self.receipts[request.json["Id"]].status, "Queued")
        )

    def create_order(self, request):
        body = request.json
        require(body.get("Description") and "SubscriptionBehavior" not in body, "Invalid order")
        self.receipt_from(body, kopecks(body["Amount"]))
        page = self.new_page(
            f"Ord{self.new_id('page')}", body["InvoiceId"], "AccountId" in body, None, details=body
        )
        return done({"Id": page.id, "Url": page.url, "Status": "Created"})

    def create_link(self, request):
        body = request.json
        require(self.has_sbp, "SBP is not enabled")
        require(body["Scheme"] == "charge" and body["PublicId"] == "pk_fake", "Invalid link")
        payment = self.payment_from(body)
        payment.by_sbp, expires_at = True, self.clock() + timedelta(minutes=body.get("TtlMinutes", 72 * 60))
        page = self.new_page(
            payment.id, payment.key, body.get("SaveCard"), expires_at, payment=payment, details=body
        )
        return done(
            {
                "QrUrl": page.url,
                "TransactionId": int(payment.id),
                "Message": "Created",
                "IsTest": not self.live,
            }
        )

    def cancel_order(self, request):
        page = self.pages.get(request.json["Id"])
        require(page and page.status == "open", "The order cannot be cancelled")
        page.status = "closed"
        return done()

    def list_chargebacks(self, request):
        rows = []
        for dispute in self.disputes.values():
            events = [
                ("Chargeback", "Presentment", dispute.created_at),
                ("Fee", "Presentment", dispute.created_at),
            ]
            if dispute.status == "won":
                events.append(("Chargeback", "Representment", dispute.closed_at))
            for number, (kind, operation, moment) in enumerate(events):
                row = {
                    "ChargeBackId": f"{dispute.id}-{number}",
                    "TransactionId": int(dispute.payment.id),
                    "Amount": (dispute.part or dispute.payment.amount) / 100 if kind == "Chargeback" else 15,
                    "Currency": dispute.payment.currency,
                    "Date": dates(moment)["CreatedDate"],
                    "Type": kind,
                    "Operation": operation,
                }
                rows.append((moment, row))
        return done(self.page_of(request, rows))

    def page_of(self, request, rows):
        body = request.json
        zone = {"UTC": "Z", None: ""}[body.get("TimeZone")]
        first, last = (datetime.fromisoformat(body[f"CreatedDate{end}"] + zone) for end in ("Gte", "Lte"))
        require(last - first <= timedelta(days=365) and body["PageNumber"] >= 1, "Invalid range")
        rows = sorted(rows, key=lambda row: row[0])
        rows = [row for moment, row in rows if first <= moment.replace(microsecond=0) <= last]
        return rows[(body["PageNumber"] - 1) * 100 :][:100]

    def payment_from(self, body):
        amount = kopecks(body["Amount"])
        return self.new_payment(
            body.get("InvoiceId", ""),
            amount,
            body.get("Currency", "RUB"),
            capture=self.confirms_holds or not body.get("RequireConfirmation"),
            description=body.get("Description", ""),
            customer=body.get("AccountId", ""),
            receipt=self.receipt_from(body, amount),
        )

    def receipt_from(self, body, amount):
        """A missing receipt is not refused here: the money is taken and none is issued."""
        receipt = body.get("JsonData", {}).get("cloudpayments", {}).get("customerReceipt")
        if receipt:
            total = sum(kopecks(item["amount"]) for item in receipt["Items"])
            require(
                total == amount == kopecks(receipt["amounts"]["electronic"]), "The receipt does not add up"
            )
        return receipt

    def submit(self, page, saves_card):
        is_first_try = page.payment and page.payment.status == "new"
        payment = page.payment if is_first_try else self.payment_from(page.details)
        payment.by_sbp = bool(page.payment)
        self.authorise(payment, self.new_card_unless_declined(payment, saves_card))
        if payment.status != "declined":
            page.status = "done"

    def show(self, payment):
        year, month = payment.card.expiry if payment.card else (2031, 8)
        shown = dates(payment.created_at) | {
            "TransactionId": int(payment.id),
            "Type": 0,
            "Amount": payment.amount / 100,
            "TotalFee": (payment.fee - payment.fee // 6) / 100,
            "VatAboveTotalFee": payment.fee // 6 / 100,
            "Currency": payment.currency,
            "InvoiceId": payment.key or None,
            "AccountId": payment.customer or None,
            "Status": STATUSES[payment.status],
            "ReasonCode": int(payment.code or 0),
            "Reason": "Declined" if payment.code else "Approved",
            "Token": payment.card.token if payment.card else None,
            "CardType": "Mir",
            "CardLastFour": payment.card.last4 if payment.card else "0004",
            "CardExpDate": f"{month:02}/{year % 100}",
            "Refunded": self.refunded(payment.id) == payment.amount,
            "TestMode": not payment.live,
        }
        if payment.by_sbp:
            shown |= {"CardType": None, "CardLastFour": None, "CardExpDate": None, "Issuer": "Т-Банк"}
            # The name of this status is not published.
            shown |= {"Status": "Pending"} if payment.status == "processing" else {}
        return shown

    def show_refund(self, refund):
        data = refund.details.get("data") if self.refunds_show_json_data else None
        return dates(refund.created_at) | {
            "TransactionId": int(refund.id),
            "OriginalTransactionId": int(refund.payment.id) if self.refunds_name_their_payment else None,
            "Type": 1,
            "Amount": refund.amount / 100,
            "Currency": refund.payment.currency,
            "InvoiceId": refund.payment.key or None,
            "Status": STATUSES[refund.status],
            "JsonData": json.dumps(data, default=float) if data else None,
            "TestMode": not refund.payment.live,
        }

    def announce_payment(self, payment):
        shown = self.show(payment)
        names = (
            "TransactionId",
            "Currency",
            "InvoiceId",
            "AccountId",
            "Token",
            "CardLastFour",
            "CardExpDate",
        )
        fields = {name: shown[name] or "" for name in names}
        fields |= {"TestMode": int(not payment.live), "OperationType": "Payment"}
        fields |= {"PaymentMethod": "Sbp"} if payment.by_sbp else {}
        if payment.status == "declined":
            retry_after = (self.clock() + timedelta(hours=12)).astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S")
            self.notify(
                "fail", fields | {"ReasonCode": payment.code, "RetryAfter": retry_after}, payment.amount
            )
        else:
            self.notify("pay", fields | {"Status": shown["Status"]}, payment.amount)

    def announce_refund(self, refund):
        if refund.status == "succeeded":
            ids = {"TransactionId": refund.id, "PaymentTransactionId": refund.payment.id}
            self.notify(
                "refund", ids | {"InvoiceId": refund.payment.key, "OperationType": "Refund"}, refund.amount
            )

    def announce_receipt(self, receipt):
        fields = {
            "Id": receipt.id,
            "InvoiceId": receipt.key,
            "Type": "IncomeReturn" if receipt.kind == "refund" else "Income",
            "Receipt": json.dumps(receipt.body, default=float),
            **({"TransactionId": (receipt.refund or receipt.payment).id} if receipt.payment else {}),
        }
        if receipt.status == "issued":
            fields |= {
                "FiscalNumber": "9288000100115785",
                "DocumentNumber": receipt.id,
                "FiscalSign": "2617603921",
            }
            fields["Url"] = f"https://ofd.example/{receipt.id}"
        if receipt.status == "issued" or self.announces_failed_receipts:
            self.notify("receipt", fields, receipt.amount)

    def notify(self, topic, fields, amount):
        sent_at = self.clock().astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S")
        text = urlencode(fields | {"Amount": f"{amount / 100:.2f}", "DateTime": sent_at})
        headers = {
            name: b64encode(hmac.new(self.secret.encode(), signed.encode(), hashlib.sha256).digest()).decode()
            for name, signed in (("content-hmac", text), ("x-content-hmac", unquote_plus(text)))
        }
        headers["content-type"] = "application/x-www-form-urlencoded"
        self.post(Delivery(text.encode(), headers, topic, "185.98.81.3"))
