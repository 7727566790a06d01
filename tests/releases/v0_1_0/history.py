"""What happens in the kept database: the demo's year, then five weeks of 2027. Run it through `make.py`.

A customer's id says what is special about them. Amounts are roubles.
"""

import base64
import csv
import re
import smtplib
import tempfile
import threading
from contextlib import ExitStack
from datetime import timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import questions
from django.conf import settings
from django.contrib.auth.models import User
from django.core.mail.backends import dummy
from django.core.management import call_command
from django.test.utils import setup_test_environment
from django.urls import get_resolver
from django.utils import timezone
from django_otp.oath import totp
from django_otp.plugins.otp_totp.models import TOTPDevice
from dunning.watchdog import findings

from api import keys
from core import clock
from dunning import holds, tick
from invoices import one_off
from invoices.models import Invoice
from notifications.models import Message
from payments import cards, corrections, pages, price_moves
from payments.bank import importing
from payments.disputes import course
from payments.models import Payment
from sandbox import travel
from sandbox.demo import cast, playback
from subscriptions import adjustments, cancellation, waivers
from subscriptions.models import Plan
from tests.api.conftest import Api, Receiver
from tests.b2b import scenes
from tests.backoffice.conftest import Staff
from tests.gateways.engine.till import Till
from tests.story import Story, day, moment, roubles

LAST_DAY = "03-04"
CARRIED_ON_TO = "2027-03-06T15:00"
DEAD_ADDRESS = "nobody@example.com"
API_KEY = "dz_kept-with-release-0-1-0-for-tests"
PASSWORD = "kept for the tests"
WHY = {"reason": "Agreed with sales"}


class MailServer(dummy.EmailBackend):
    def send_messages(self, email_messages):
        if any(message.to == [DEAD_ADDRESS] for message in email_messages):
            raise smtplib.SMTPRecipientsRefused({DEAD_ADDRESS: (550, b"5.1.1 No such user")})
        return super().send_messages(email_messages)


class History(Story):
    def __init__(self):
        """The demo has made the seller and the plans."""
        self.api = Api(keys.issue("product", secret=API_KEY)[1])
        self.staff = Staff("administrator")
        self.people, self.inns = {}, map(inn, count(1))

    def tick(self):
        return tick.run()

    def person(self, name, collection="card", until="02-03", card=("ok",), **fields):
        card = card if collection == "card" else None
        self.people[name] = self.subscriber(
            collection, paid_until=until, card=card, external_id=name, **fields
        )
        return self.people[name]

    def company(self, name, collection="transfer", until="02-15", **fields):
        details = {"kind": "company", "inn": next(self.inns), "language": "ru", "plan": "business"}
        return self.person(name, collection, until, **details | fields)

    def __getitem__(self, name):
        return self.people[name]

    def change(self, name, **wanted):
        self.api.post(f"/subscriptions/{self[name].subscription.id}/change", wanted)

    def refund(self, name, amount, **options):
        payment = self[name].customer.payments.latest("pk")
        answer = self.api.send("POST", f"/payments/{payment.id}/refunds", {"amount": amount, **options})
        assert answer.status_code == 201, answer.content

    def on_invoice(self, name, action, *arguments):
        return scenes.on_invoice(self[name], action, self[name].invoices[-1], *arguments)

    def dispute(self, name, verdict=None):
        with self[name].acting("staff:administrator") as account:
            payment = account.get(Payment, self[name].customer.payments.latest("pk").id)
            deadline = account.today + timedelta(days=20)
            dispute = course.enter(
                account, payment, amount=payment.left, respond_by=deadline, reason="Not me"
            )
            course.note_response(account, dispute)
            if verdict:
                course.close(account, dispute, verdict)

    def upload(self, first, last, *transfers):
        """Each transfer is a customer, an amount and a purpose."""
        ours = cast.BANK_ACCOUNT["number"]
        documents = [
            scenes.credit(last, amount, purpose, f"{day(last):%m%d}{n}", payer.inn, ПолучательСчет=ours)
            for n, (payer, amount, purpose) in enumerate(transfers)
        ]
        data = scenes.statement(first, last, *documents, РасчСчет=ours)
        importing.import_file(data, name="kl_to_1c.txt", **scenes.by_staff())


def inn(number):
    digits = f"77100{number:04}"
    return f"{digits}{sum(int(d) * w for d, w in zip(digits, (2, 4, 10, 3, 5, 9, 4, 6, 8), strict=True)) % 11 % 10}"


def play(keep_database):
    setup_test_environment()
    settings.EMAIL_BACKEND = "history.MailServer"
    call_command("migrate", verbosity=0)
    play_demo()
    assert get_resolver().url_patterns, "loading the URLs finds the screens"
    story = History()
    with ExitStack() as stack:
        till, product = Till("yookassa", story), Receiver()
        # The fake of a later test starts at its usual number, and must not meet these ids again.
        till.fake._numbers = count(6_000_001)
        stack.enter_context(till.fake)
        threading.Thread(target=product.serve_forever, daemon=True).start()
        sandbox = settings.BILLING_GATEWAYS
        settings.BILLING_GATEWAYS = {"yookassa": till.options(), **sandbox}
        pay_at_yookassa(story, till)
        settings.BILLING_GATEWAYS = {**sandbox, "yookassa": till.options()}
        sign_up(story)
        bring_in(story)
        february(story, till)
        march(story)
        access = set_up_access(story, product)
        last_hour(story)

        def get(path):
            return story.api.send("GET", path)

        with mock.patch("django.test.Client.check_exception"):
            # It is logged: this release answers 500 for the timeline of an edited customer.
            answers = questions.ask_everything(get, "2026-01", "2027-12")
        links = re.findall(r"/portal/enter/(\S+)", " ".join(Message.objects.values_list("text", flat=True)))
        record = {
            **access,
            "yookassa_tokens": list(till.fake.cards),
            "secrets": [*till.fake.payments, *links, *access["secrets"]],
            "answers": answers,
        }
        keep_database()
        story.run_to(CARRIED_ON_TO.replace("T", " "))
        assert not (trouble := findings(clock.now())), trouble
        return record | {"carried_on_to": CARRIED_ON_TO, "standing": questions.standing(get)}


def play_demo():
    """It ends on the machine's today, which is held still so that the dates below follow it."""
    start = moment("02-01")
    still = SimpleNamespace(
        now=lambda: start, localdate=start.date, get_default_timezone=timezone.get_default_timezone
    )
    with mock.patch.object(playback, "timezone", still):
        assert playback.begin()
        playback.finish()
    playback.set_to(start)


def pay_at_yookassa(story, till):
    for name in ("yookassa-card", "yookassa-card-removed"):
        payer = story.person(name, "link", None, plan="start")
        story.tick()
        till.fake.pay_page(till.open_page(payer, save=True))
        till.hear()
    # Its renewal then falls in the days that billing carries on for.
    story["yookassa-card"].do(adjustments.give_free_days, days=4, **WHY)
    with story["yookassa-card-removed"].acting() as account:
        cards.remove(account)


def sign_up(story):
    story.plan("dollars", 29, currency="USD")
    story.plan("weekly", 150, interval="week", vat="5")
    story.plan("rising", 700, vat="22")
    for name in (
        *("upgraded", "upgraded-then-refunded", "moved-to-yearly", "discount-running", "discount-used-up"),
        *("price-agreed", "free-days", "refunded-in-part", "refunded-and-ended", "cancelled-at-once"),
        *("dispute-open", "dispute-won", "dispute-lost", "edited", "resumed"),
    ):
        story.person(name, plan="pro" if name == "moved-to-yearly" else "start")
    for name in ("downgrade-planned", "fewer-seats-planned", "price-planned", "discount-ahead", "leaving"):
        story.person(name, until="02-05", quantity=3)
    story.person("in-dollars", plan="dollars", currency="USD")
    story.person("weekly", plan="weekly")
    story.person("yearly", plan="pro-year")
    story.person("price-moved", plan="rising", until="02-20")
    story.person("price-move-ahead", plan="rising", until="02-06")
    story.person("two-subscriptions").subscribe("start", "card", paid_until="02-10")
    story.person("upgrade-unpaid", "link", "03-20", plan="start")
    story.person("retrying", until="03-02", card=["insufficient_funds", "insufficient_funds", "ok"])
    story.person("about-to-be-suspended", "link", "02-26")
    story.person("suspended", card=["card_expired"])
    story.person("back-after-suspension", "link")
    story.person("address-rejected", "link", "03-01", email=DEAD_ADDRESS)
    story.person("page-open", "link", "03-03")
    story.person("charge-in-doubt", until=LAST_DAY, card=["lost_reply", "ok"])
    for name in (
        *("paid-by-statement", "paid-in-parts", "overpaid-and-refunded", "reissued", "written-off"),
        *("period-granted", "payment-reversed", "upgraded-by-transfer"),
    ):
        story.company(name, quantity=2, extra_emails=[f"books-{name}@example.com"])
    for name in ("part-paid", "promised", "grace-extended", "says-it-has-paid"):
        story.company(name, until="03-01")
    story.company("postpaid", "postpaid", None)
    story.company("invoiced-ahead", until="03-10", contract="Договор № 7 от 01.02.2027")
    story["discount-running"].do(adjustments.give_discount, percent=15, periods=4, **WHY)
    story["discount-used-up"].do(adjustments.give_discount, percent=100, periods=1, **WHY)
    story["price-agreed"].do(adjustments.agree_price, roubles("333.33"), **WHY)


def bring_in(story):
    usual = {"plan": "pro", "gateway": "", "card_token": "", "consent_date": "", "credit": "", "price": ""}
    card = {
        "collection": "card",
        "gateway": "sandbox",
        "card_token": "old-token-1",
        "consent_date": "2026-05-01",
    }
    subscribers = [
        {"customer_id": "imported-card", "paid_until": "2027-02-14", **usual, **card, "price": "990"},
        {"customer_id": "imported-credit", "paid_until": "2027-02-20", **usual, "credit": "2000"},
        {"customer_id": "imported-history", "paid_until": "2027-04-01", **usual},
    ]
    rows = [
        {
            "name": row["customer_id"],
            "email": f"{row['customer_id']}@example.com",
            "collection": "link",
            **row,
        }
        for row in subscribers
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        file.flush()
        call_command("import_subscriptions", file.name, verbosity=0)
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        file.write(Path("docs/examples/invoices.csv").read_text().replace("acme-42", "imported-history"))
        file.flush()
        call_command("import_history", file.name, "--payments", "docs/examples/payments.csv", verbosity=0)


def february(story, till):
    story.run_to("02-10")
    price_moves.move_subscribers(
        Plan.objects.get(code="rising"), roubles(800), from_date=day("02-19"), **WHY, **scenes.by_staff()
    )
    story.change("upgraded", plan="pro", quantity=2)
    story.change("upgraded-then-refunded", plan="business")
    story.change("moved-to-yearly", plan="pro-year")
    story["free-days"].do(adjustments.give_free_days, days=10, **WHY)
    story["resumed"].do(cancellation.cancel)
    story.refund("refunded-in-part", "120.50", reason="An outage")
    story.refund("refunded-and-ended", "490", end_access=True)
    story.refund("yookassa-card", "90")
    till.hear()
    story.dispute("dispute-won", "won")
    story.dispute("dispute-lost", "lost")

    story.run_to("02-15")
    story["resumed"].do(cancellation.resume)
    story["cancelled-at-once"].do(cancellation.cancel, by_staff=True, at_once=True)
    story.refund("upgraded-then-refunded", "1000")
    story.refund("yearly", "5000")
    story["paid-in-parts"].pay(4000)
    story["overpaid-and-refunded"].pay(12_000)
    story["upgraded-by-transfer"].pay()
    story["payment-reversed"].pay()
    story["reissued"].pay(1000)
    story.on_invoice("reissued", corrections.reissue, "New address")
    story.on_invoice("period-granted", corrections.void, "A gift", waivers.Choice.GRANT)

    story.run_to("02-19")
    story["paid-in-parts"].pay()
    story["reissued"].pay()
    story.refund("overpaid-and-refunded", "1200", reference="п/п 77")
    story.change("upgraded-by-transfer", quantity=5)
    story["back-after-suspension"].pay()
    reversed_payment = story["payment-reversed"].customer.payments.get()
    assert story.staff.do("reverse-payment", reversed_payment, reason="A typo").status_code == 302
    with story["paid-in-parts"].acting("staff:administrator") as account:
        one_off.issue(
            account, [one_off.Item("Обучение", roubles(3000), "22", 2), one_off.Item("Книга", 45_050)]
        )
    payer = story["paid-by-statement"]
    story.upload("02-01", "02-18", (payer.customer, 9800, f"Оплата по счёту № {payer.invoices[0].number}"))

    story.run_to("02-24")
    story["upgraded-by-transfer"].pay()
    story["paid-in-parts"].pay()
    story.on_invoice("written-off", corrections.write_off, "Bankrupt", waivers.Choice.CANCEL)
    story.upload("02-19", "02-23")
    story.api.post("/reports/months/2027-01/close")


def march(story):
    story.run_to("03-02")
    story["part-paid"].pay("1900.40")
    story.on_invoice("promised", holds.promise, day("03-09"), "After the holiday")
    story.on_invoice("grace-extended", holds.extend_grace, day("03-31"), "A new contract")
    story.on_invoice("says-it-has-paid", holds.claim_paid)
    story.change("downgrade-planned", plan="start")
    story.change("fewer-seats-planned", quantity=1)
    story.change("upgrade-unpaid", plan="business")
    story["price-planned"].do(adjustments.agree_price, roubles(1200), from_date=day("04-01"), **WHY)
    story["discount-ahead"].do(adjustments.give_discount, percent=30, periods=2, **WHY)
    story["leaving"].do(cancellation.cancel)
    story.person("in-trial", until=None)
    story.person("signed-up-unpaid", "link", None, plan="start")
    story.company("first-invoice-part-paid", until=None).pay(2000)
    story.upload("02-24", "03-01")
    assert story.staff.do("edit-customer", story["edited"].customer, name="Renamed").status_code == 302
    story.run_to("03-03")
    story.dispute("dispute-open")
    story.api.post("/customers/dispute-open/activity", {"text": "Exported 3 reports"}, status=201)


def set_up_access(story, product):
    staff = story.staff
    staff.user.set_password(PASSWORD)
    staff.user.save()
    staff.force_login(staff.user)
    key = base64.b32decode(secret := staff.get("/admin/second-step/").context["secret"])
    assert staff.post("/admin/second-step/", {"code": f"{totp(key):06}"}).status_code == 302
    # So that a code is taken whatever the clock of the machine that runs the test.
    TOTPDevice.objects.update(last_t=-1)
    User.objects.create_user("former", is_staff=True, is_active=False)
    webhook = story.api.create("/webhooks", {"url": product.url}, headers={"Idempotency-Key": "webhook"})
    return {
        "api_key": API_KEY,
        "staff": {"username": staff.user.username, "password": PASSWORD, "authenticator": key.hex()},
        "webhook": {"id": webhook["id"], "secret": webhook["secret"]},
        "secrets": [key.hex(), secret, staff.cookies["sessionid"].value, webhook["secret"], "old-token-1"],
    }


def last_hour(story):
    """It stops in the minute of the morning's charges, before the lost reply is asked about."""
    story.run_to(f"{LAST_DAY} 09:50")
    story.upload("03-02", "03-03", (SimpleNamespace(inn=inn(900)), 777, "За услуги"))
    payer = story["page-open"]
    invoice = Invoice.objects.get(customer=payer.id, status="open")
    pages.open_page(payer.id, now=clock.now(), return_url=invoice.pay_url, invoice_id=invoice.id)
    travel.move(moment(f"{LAST_DAY} 10:00"))
    assert story["charge-in-doubt"].customer.attempts.get().state == "in_doubt"
