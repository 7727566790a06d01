import hashlib
import json
import re
from datetime import datetime, timedelta
from uuid import uuid4

from tests.support.gateways import specs
from tests.support.gateways.gateway import Delivery, FakeGateway, Payment
from tests.support.gateways.server import Rejection, Reply

STATUSES = {
    "new": "NEW",
    "processing": "AUTHORIZING",
    "held": "AUTHORIZED",
    "paid": "CONFIRMED",
    "declined": "REJECTED",
    "cancelled": "CANCELED",
    "expired": "DEADLINE_EXPIRED",
}
CARD_ID_SHIFT = 1_000_000
TAXES = {"none", *(f"vat{rate}" for rate in (0, 5, 7, 10, 22, 105, 107, 110, 122))}


def token_of(message, password):
    signed = {name: value for name, value in message.items() if not isinstance(value, dict | list | None)}
    signed.pop("Token", None)
    signed["Password"] = password
    digest = hashlib.sha256()
    for name in sorted(signed):
        digest.update((signed[name] if isinstance(signed[name], str) else json.dumps(signed[name])).encode())
    return digest.hexdigest()


def error(code, message="Ошибка"):
    return {"Success": False, "ErrorCode": str(code), "Message": message}


def without(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}


def require(condition, code, message="Ошибка"):
    if not condition:
        raise Rejection(error(code, message))


class FakeTBank(FakeGateway):
    name, adapter = "tbank", "payments.gateways.tbank.TBank"
    secret, secret_option = "fakeTerminalPassword", "password"
    decline_codes = {
        "insufficient_funds": "1051",
        "card_expired": "1054",
        "permission_revoked": "1057",
        "stolen": "1043",
    }
    sbp_decline_codes = {"insufficient_funds": "5060", "permission_revoked": "3015", "stolen": "5063"}
    routes = (
        ("POST", "/cashbox/SendClosingReceipt", "receipt", "close_receipt"),
        ("POST", "/v2/GetQr", "other", "get_qr"),
        ("POST", "/v2/AddAccountQr", "page", "add_account"),
        ("POST", "/v2/GetAddAccountQrState", "read", "get_account_state"),
        ("POST", "/v2/ChargeQr", "charge", "charge_account"),
        ("POST", "/v2/Init", "prepare", "init"),
        ("POST", "/v2/Charge", "charge", "charge"),
        ("POST", "/v2/GetState", "read", "get_state"),
        ("POST", "/v2/CheckOrder", "read", "check_order"),
        ("POST", "/v2/Cancel", "cancel", "cancel"),
        ("POST", "/v2/AddCustomer", "other", "add_customer"),
        ("POST", "/v2/AddCard", "page", "add_card"),
        ("POST", "/v2/GetAddCardState", "read", "get_add_card_state"),
        ("POST", "/v2/GetCardList", "read", "get_card_list"),
        ("POST", "/v2/RemoveCard", "other", "remove_card"),
    )
    # What the bank leaves unsaid. The defaults are the less helpful reading.
    state_shows_token = False
    state_shows_what_is_left = True
    cancel_refunds_despite_excess = False
    cancels_opened_pages = False
    refuses_repeated_orders = False
    allows_recurring = True

    def __init__(self, *args, **kwargs):
        self.customers = set()
        self.account_requests = {}
        super().__init__(*args, **kwargs)

    @property
    def terminal(self):
        return "1700000000001" + ("" if self.live else "DEMO")

    def options(self):
        return super().options() | {
            "base_url": f"{self.url}/v2",
            "terminal_key": self.terminal,
            "password": self.secret,
            "sbp": True,
            "receipts": False,
        }

    def save_card(self, customer="customer-1"):
        self.customers.add(customer)
        return super().save_card(customer)

    def visit_page(self, url, *, status="FORM_SHOWED"):
        """The payer's browser loads it. With AUTH_FAIL, they have failed 3-D Secure and may try again."""
        next(page for page in self.pages.values() if page.url == url).payment.extra["shown"] = status

    def judge_request(self, request):
        return specs.tbank().check_request("POST", request.path, {}, request.json) if specs.FOLDER else []

    def judge_reply(self, request, reply):
        if not specs.FOLDER:
            return []
        complaints = specs.tbank().check_reply("POST", request.path, reply.status, reply.body)
        # The description has one schema for both outcomes, but a refusal has no payment to tell of.
        is_refusal = isinstance(reply.body, dict) and not reply.body["Success"] and "Status" not in reply.body
        return [each for each in complaints if not (is_refusal and re.search("is missing|is no array", each))]

    def operation_of(self, request, operation):
        if operation == "prepare" and "SuccessURL" in request.json:
            return "page"
        return "refund" if "ExternalRequestId" in request.json else operation

    def serve(self, request, work):
        if request.json.get("TerminalKey") != self.terminal:
            return Reply(error(501, "Терминал не найден"))
        if request.json.get("Token") != token_of(request.json, self.secret):
            return Reply(error(204, "Неверный токен"))
        for page in self.pages.values():
            if page.payment.status == "new" and not self.is_open(page):
                page.payment.status = "expired"
        return work()

    def breakdown(self, request, status):
        return Reply(error(9999) | {"Causes": []} if status == 500 else b"", status)

    def init(self, request):
        body = request.json
        initiator, saves_card = (
            body.get("DATA", {}).get("OperationInitiatorType"),
            body.get("Recurrent") == "Y",
        )
        require(type(body["Amount"]) is int and body["Amount"] >= 100, 251)
        require(len(body["OrderId"]) <= 36 and len(body.get("Description", "")) <= 140, 9)
        require(initiator in (None, "0", "1", "2", "R"), 1125)
        binds_account = body.get("DATA", {}).get("QR") == "true"
        require(saves_card == (initiator == "1" or binds_account), 1126)
        require(self.allows_recurring or not saves_card, 3013, "Рекуррентные платежи недоступны")
        require(not saves_card or 0 < len(body.get("CustomerKey", "")) <= 36, 2)
        is_repeat = any(payment.key == body["OrderId"] for payment in self.payments.values())
        require(not (is_repeat and self.refuses_repeated_orders), 8)
        self.check_receipt(body, body["Amount"])
        payment = self.new_payment(
            body["OrderId"],
            body["Amount"],
            "RUB",
            capture=body.get("PayType") == "O",
            description=body.get("Description", ""),
            customer=body.get("CustomerKey", ""),
            receipt=body.get("Receipt"),
            metadata={"initiator": initiator, "binds_account": binds_account},
        )
        due = body.get("RedirectDueDate")
        expires_at = datetime.fromisoformat(due) if due else self.clock() + timedelta(hours=24)
        page = self.new_page(payment.id, payment.key, saves_card, expires_at, payment=payment)
        return self.show(payment) | {"PaymentURL": page.url}

    def charge(self, request):
        payment, card = self.payment(request), self.cards.get(request.json["RebillId"])
        require(payment.metadata["initiator"] == "R", 1126)
        require(payment.status == "new", 4)
        require(
            card and card.active and not card.is_account, 231, f"Не найдена карта {request.json['RebillId']}"
        )
        self.authorise(payment, card)
        return self.show(payment) | (error(payment.code) if payment.code else {})

    def get_qr(self, request):
        payment = self.payment(request)
        require(self.has_sbp, 3001, "Оплата через СБП недоступна")
        require(payment.amount >= 1000, 3016)
        payment.by_sbp, payment.extra["shown"] = True, "FORM_SHOWED"
        binding = (
            {"RequestKey": self.new_account_request(payment)} if payment.metadata["binds_account"] else {}
        )
        return self.done(
            OrderId=payment.key, PaymentId=int(payment.id), Data=self.pages[payment.id].url, **binding
        )

    def add_account(self, request):
        require(self.has_sbp, 3001, "Оплата через СБП недоступна")
        check = Payment(self.new_id("payment"), "", 0, "RUB", self.clock(), self.live, by_sbp=True)
        page = self.new_page(
            check.id, "", True, datetime.fromisoformat(request.json["RedirectDueDate"]), payment=check
        )
        return self.done(RequestKey=self.new_account_request(check), Data=page.url)

    def new_account_request(self, payment):
        payment.extra["request_key"] = key = str(uuid4())
        self.account_requests[key] = payment
        return key

    def get_account_state(self, request):
        require(request.json["RequestKey"] in self.account_requests, 3012)
        return self.show_account(self.account_requests[request.json["RequestKey"]])

    def charge_account(self, request):
        payment, account = self.payment(request), self.cards.get(request.json["AccountToken"])
        require(payment.metadata["binds_account"], 1126)
        require(payment.status == "new", 4)
        require(
            account and account.is_account, 3014, f"AccountToken {request.json['AccountToken']} не найден"
        )
        self.charge_saved(payment, account)
        return self.show(payment) | (error(payment.code) if payment.code else {})

    def get_state(self, request):
        payment = self.payment(request)
        source = "qrsbp" if payment.by_sbp else payment.wallet or "cards"
        params = {"Params": [{"Key": "Source", "Value": source}]} if payment.paid_at else {}
        token = {"RebillId": payment.card.token} if payment.card and self.state_shows_token else {}
        return self.show(payment) | token | params

    def check_order(self, request):
        key = request.json["OrderId"]
        payments = [
            without(self.show(payment), "TerminalKey", "OrderId")
            | {"Success": str(not payment.code).lower(), "ErrorCode": int(payment.code or 0)}
            | ({"SbpPaymentId": f"A{payment.id}"} if payment.by_sbp and payment.paid_at else {})
            for payment in self.payments.values()
            if payment.key == key
        ]
        require(payments, 335)
        return self.done(OrderId=key, Payments=payments)

    def cancel(self, request):
        body, payment = request.json, self.payment(request)
        before, key = self.refundable(payment), body.get("ExternalRequestId")
        if payment.status == "new":
            require(self.cancels_opened_pages or "shown" not in payment.extra, 4)
            payment.status, self.pages[payment.id].status = "cancelled", "closed"
            self.announce_payment(payment)
        elif payment.by_sbp or not (key and self.recall(key)[0]):
            require(payment.status == "paid", 4)
            amount = body.get("Amount", payment.amount)
            amount = min(amount, before) if self.cancel_refunds_despite_excess else amount
            require(0 < amount <= before, 330)
            if amount < payment.amount:
                self.check_receipt(body, amount)
            self.new_refund(payment, amount, receipt=body.get("Receipt"))
            self.remember(key, request, None)
        amounts = {"OriginalAmount": before, "NewAmount": self.refundable(payment)}
        return without(self.show(payment), "Amount") | amounts | {"PaymentId": int(payment.id)}

    def close_receipt(self, request):
        payment, receipt = self.payment(request), request.json["Receipt"]
        require(self.show(payment)["Status"] == "CONFIRMED", 8, "Неверный статус транзакции")
        require(
            payment.receipt
            and {item["PaymentMethod"] for item in payment.receipt["Items"]} - {"full_payment"},
            309,
        )
        self.check_receipt(request.json, sum(receipt["Payments"].values()))
        self.new_receipt("offset", receipt["Payments"]["AdvancePayment"], receipt, payment)
        return {"Success": True, "ErrorCode": "0"}

    def add_customer(self, request):
        require(request.json["CustomerKey"] not in self.customers, 7)
        self.customers.add(request.json["CustomerKey"])
        return self.done(CustomerKey=request.json["CustomerKey"])

    def add_card(self, request):
        body = request.json
        require(body.keys() <= {"TerminalKey", "Token", "CustomerKey", "CheckType"}, 204)
        require(body["CustomerKey"] in self.customers, 503)
        check = Payment(
            self.new_id("payment"), "", 0, "RUB", self.clock(), self.live, customer=body["CustomerKey"]
        )
        page = self.new_page(
            f"binding-{check.id}", "", body.get("CheckType", "NO") != "NO", None, payment=check
        )
        return self.done(
            PaymentId=int(check.id), CustomerKey=check.customer, RequestKey=page.id, PaymentURL=page.url
        )

    def get_add_card_state(self, request):
        require(request.json["RequestKey"] in self.pages, 502)
        return self.show_binding(self.pages[request.json["RequestKey"]].payment)

    def get_card_list(self, request):
        customer = request.json["CustomerKey"]
        require(customer in self.customers, 503)
        cards = [card for card in self.cards.values() if card.customer == customer]
        return [
            {name: str(value) for name, value in self.show_card(card).items()}
            | {"Status": "A" if card.active else "D", "CardType": 0}
            for card in cards
        ]

    def remove_card(self, request):
        card = self.cards.get(str(int(request.json["CardId"]) - CARD_ID_SHIFT))
        require(card and card.active and card.customer == request.json["CustomerKey"], 107)
        card.active = False
        return self.done(Status="D", CustomerKey=card.customer, CardId=request.json["CardId"], CardType=0)

    def done(self, **fields):
        return {"Success": True, "ErrorCode": "0", "TerminalKey": self.terminal, **fields}

    def payment(self, request):
        require(str(request.json.get("PaymentId")) in self.payments, 255)
        return self.payments[str(request.json["PaymentId"])]

    def check_receipt(self, body, amount):
        receipt = body.get("Receipt")
        require(receipt or not self.requires_receipts, 309, "Поле Receipt не должно быть пустым")
        if receipt:
            require(receipt["Email"] and receipt["Taxation"], 329)
            require(sum(item["Amount"] for item in receipt["Items"]) == amount, 308)
            for item in receipt["Items"]:
                require(item["Price"] * item["Quantity"] == item["Amount"], 308)
                require(len(item["Name"]) <= 128 and item["Tax"] in TAXES, 308)
                require(receipt.get("FfdVersion") != "1.2" or "MeasurementUnit" in item, 308)

    def submit(self, page, saves_card):
        payment = page.payment
        if payment.by_sbp and payment.amount and self._declines:
            payment.extra["failures"] = payment.extra.get("failures", 0) + 1
            if payment.extra["failures"] < 3:  # the link can be tried three times
                self._declines.pop(0)
                return
        page.status = "done"
        self.authorise(payment, self.new_card_unless_declined(payment, saves_card and not payment.wallet))

    def show(self, payment):
        status, refunded = STATUSES[payment.status], self.refunded(payment.id)
        if payment.status == "new":
            status = payment.extra.get("shown", status)
        elif payment.status == "processing" and payment.by_sbp and self.pages[payment.id].status != "done":
            status = "FORM_SHOWED"  # a charge that waits for the payer's bank
        elif self.refunded(payment.id, ("pending",)):
            status = "ASYNC_REFUNDING" if payment.by_sbp else "REFUNDING"
        elif refunded:
            status = "REFUNDED" if refunded == payment.amount else "PARTIAL_REFUNDED"
        return {
            "Success": True,
            "ErrorCode": "0",
            "TerminalKey": self.terminal,
            "Status": status,
            "PaymentId": payment.id,
            "OrderId": payment.key,
            "Amount": payment.amount - (refunded if self.state_shows_what_is_left else 0),
        }

    def show_account(self, payment):
        status = (
            "PROCESSING" if payment.status in ("new", "processing") or self.is_binding_slowly else "INACTIVE"
        )
        shown = self.done(RequestKey=payment.extra["request_key"], Status=status)
        if payment.card and payment.paid_at and not self.is_binding_slowly:
            bank = {"BankMemberId": "100000000004", "BankMemberName": "Т-Банк"}
            shown |= {"Status": "ACTIVE", "AccountToken": payment.card.token, **bank}
        return shown

    def show_card(self, card):
        if not card or card.is_account:
            return {}
        year, month = card.expiry
        pan, expiry = f"220000******{card.last4}", f"{month:02}{year % 100}"
        return {
            "CardId": int(card.token) + CARD_ID_SHIFT,
            "Pan": pan,
            "ExpDate": expiry,
            "RebillId": int(card.token),
        }

    def show_binding(self, check):
        return {
            "Success": not check.code,
            "ErrorCode": check.code or "0",
            "TerminalKey": self.terminal,
            "Status": {"paid": "COMPLETED", "declined": "REJECTED"}.get(check.status, "NEW"),
            "RequestKey": f"binding-{check.id}",
            "CustomerKey": check.customer,
        } | ({"RebillId": check.card.token} if check.card else {})

    def announce_payment(self, payment):
        if "request_key" in payment.extra:
            self.notify(self.show_account(payment) | {"NotificationType": "LINKACCOUNT"})
        elif not payment.amount:
            self.notify(self.show_binding(payment) | self.show_card(payment.card))
        if not payment.amount:
            return
        notice = self.show(payment) | self.show_card(payment.card) | {"PaymentId": int(payment.id)}
        if payment.status == "paid" and not payment.by_sbp:
            self.notify(notice | {"Status": "AUTHORIZED"})
        self.notify(notice | {"Success": not payment.code, "ErrorCode": payment.code or "0"})

    def announce_refund(self, refund):
        if refund.status == "succeeded":
            self.notify(self.show(refund.payment) | {"PaymentId": int(refund.payment.id)})

    def announce_receipt(self, receipt):
        notice = self.done(
            Status="RECEIPT",
            OrderId=receipt.key,
            PaymentId=int(receipt.payment.id),
            Amount=receipt.amount,
            Type="IncomeReturn" if receipt.kind == "refund" else "Income",
        )
        if receipt.status == "failed":
            notice |= {"Success": False, "ErrorCode": "311", "ErrorMessage": "Касса не отвечает"}
        else:
            notice |= {"FnNumber": "9288000100115785", "FiscalDocumentNumber": int(receipt.id)}
            notice |= {"FiscalDocumentAttribute": 2617603921, "Url": f"https://ofd.example/{receipt.id}"}
        self.departures += specs.tbank().check_as(notice, "NotificationFiscalization") if specs.FOLDER else []
        self.notify(notice)

    def notify(self, notice):
        body = json.dumps(notice | {"Token": token_of(notice, self.secret)}).encode()
        self.post(Delivery(body, {"content-type": "application/json"}, "", "91.194.226.10"))
