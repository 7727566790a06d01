"""Everything that staff can do, with the whole site loaded. After each action, the page that it leads to must
open in both languages. So must the customer's page and timeline: with `--long` after each action, otherwise at the end.

A new action needs a `clerk.do("its-slug", ...)` in one of these tests.
"""

import html
import re
from pathlib import Path

import pytest
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from api.models import ApiKey
from backoffice.display import list_url, url_of
from backoffice.site import ACTIONS
from core import clock
from core.models import DayCorrection
from customers.models import BankAccount, Customer, StaffTask
from dunning.models import Policy, PolicyAssignment
from notifications.models import Endpoint, Webhook, Wording
from payments.models import Attempt, Difference, GatewayState, Receipt, ReceivedCallback, Refund
from payments.models.bank import BankTransfer, IgnoreRule
from subscriptions.models import Meter, Plan, PromoCode, Subscription
from tests.support import b2b, commands
from tests.support.exchange_files import PAYER_INN
from tests.support.import_files import imported, load, row
from tests.support.processes import ROOT
from tests.support.refunds import dispute_of, payments_of
from tests.support.variants import is_long

LANGUAGES = ("en", "ru")
WHY = {"reason": "100% <b>sure</b>"}
NOTE = {"note": "100% <b>sure</b>"}


class Clerk:
    def __init__(self, person, api, caplog):
        self.person, self.api, self.caplog = person, api, caplog
        self.customers = set()
        # An error then shows as its status, with the traceback in the log.
        person.raise_request_exception = False

    def do(self, slug, target=None, /, *, about=None, **values):
        """Open the form in English and go through with it in Russian. `about` is the subscriber concerned, if
        the target does not say."""
        url, done = ACTIONS[slug][0].url(target), LogEntry.objects.filter(object_repr=slug)
        before = done.count()
        page = self.open(url, "en").context
        values = {"once": page["once"], **shown(page["form"]), **values}
        answer = self.post(url, values)
        if answer.status_code == 200 and answer.context.get("preview"):
            answer = self.post(url, values | {"seen": answer.context["seen"]})
        assert done.count() == before + 1, (slug, answer.context and dict(answer.context["form"].errors))
        self.follow(answer, about or target)

    def click(self, slug, page, about=None):
        """A button that acts at once, as its page gives it."""
        pattern = rf'<form method="post" action="([^"]*/do/{slug}/[^"]*)"(.*?)</form>'
        url, inputs = re.search(pattern, self.open(page, "en").text).groups()
        answer = self.post(html.unescape(url), dict(re.findall(r'name="(\w+)" value="([^"]*)"', inputs)))
        assert LogEntry.objects.filter(object_repr=slug).exists()
        self.follow(answer, about)

    def apply(self, name, target):
        """An action on the rows ticked in a list."""
        selection = {"action": name, "_selected_action": target.pk, "index": 0}
        self.follow(self.post(list_url(type(target)), selection), target)

    def follow(self, answer, about=None):
        if customer := about if isinstance(about, Customer) else getattr(about, "customer", None):
            self.customers.add(customer)
        if answer.status_code == 302:
            for language in LANGUAGES:
                self.open(answer.url, language)
        if is_long():
            self.look_at_customers()

    def look_at_customers(self):
        while self.customers:
            customer = self.customers.pop()
            customer.refresh_from_db()
            for language in LANGUAGES:
                self.open(url_of(customer), language)
                timeline = f"/customers/{customer.external_id}/timeline"
                for item in self.api.get(timeline, headers={"Accept-Language": language})["items"]:
                    assert not item["reason"].startswith(item["kind"]), item
                    assert bool(re.search("[а-я]", item["reason"])) or language == "en", item
        logged = self.caplog.get_records("call") + self.caplog.records
        assert [record.getMessage() for record in logged if record.name.startswith("core.")] == []

    def open(self, url, language):
        page = self.person.get(url, headers={"accept-language": language})
        assert (page.status_code, page["Content-Language"]) == (200, language), (
            url,
            self.caplog.text[-1500:],
        )
        return page

    def post(self, url, values):
        for value in values.values():
            if isinstance(value, SimpleUploadedFile):
                value.seek(0)
        answer = self.person.post(url, values, headers={"accept-language": "ru"})
        assert answer.status_code in (200, 302), (url, self.caplog.text[-1500:])
        return answer


def shown(form):
    return {field.name: field.value() for field in form if field.value() is not None}


@pytest.fixture
def clerk(story, boss, api, caplog):
    clerk = Clerk(boss, api, caplog)
    yield clerk
    clerk.look_at_customers()


def on(story, *moments):
    for moment in moments:
        story.jump_to(moment)
        story.tick()


def plan(code):
    return Plan.objects.get(code=code)


def called(method):
    """The first argument of each such call in this file."""
    return set(re.findall(rf'\n +clerk\.{method}\(\s*"([\w-]+)"', Path(__file__).read_text()))


def test_every_action_has_a_case(staff):
    assert set(ACTIONS) == called("do") | called("click")
    assert {name for screen in admin.site._registry.values() for name in screen.actions or ()} == called(
        "apply"
    )

    sources = {path.stem: path.read_text() for path in (ROOT / "backoffice").rglob("*.py")}
    buttons = re.findall(r'one_click\.button\(\s*request,\s*"([\w-]+)"', "".join(sources.values()))
    assert set(buttons) == called("click")
    # The second step of the login has tests of its own.
    with_forms = {name for name, source in sources.items() if "request.POST" in source}
    assert with_forms == {"confirmation", "import_page", "login", "policy_editor", "wording"}


def test_a_customers_life(clerk, story):
    clerk.do("add-customer", name="Anna", external_id="anna", email="anna@example.com")
    anna = imported("anna")
    clerk.do("edit-customer", anna.customer, name="Anna K.", kind="company", inn=PAYER_INN)
    Customer.objects.update(inn_typed_by_customer=True, parked_count=1)
    clerk.do("confirm-inn", anna.customer)
    clerk.do("retry-customer", anna.customer)
    story.tick()
    clerk.do("record-call", anna.customer, **NOTE)
    anna.save_card("ok")
    clerk.do("refuse-charges", anna.customer)
    clerk.do("subscribe", anna.customer, plan=plan("pro").pk, collection="link", paid_until="2027-03-01")
    clerk.do("cancel", anna.subscription)
    clerk.do("resume", anna.subscription)
    clerk.do("cancel-now", anna.subscription)
    story.tick()
    clerk.do("export-customer", anna.customer)
    clerk.do("anonymise-customer", anna.customer, customer_id="anna")


def test_a_subscriptions_terms(clerk, story):
    anna = story.subscriber("link")
    clerk.do("change-plan", anna.subscription, plan=plan("start").pk)
    clerk.do("undo-change", anna.subscription)
    clerk.do("set-collection", anna.subscription, collection="transfer")
    clerk.do("move-subscribers", plan("pro"), about=anna, price="1200", from_date="2027-03-01", **WHY)
    clerk.do("set-price", anna.subscription, price="800", **WHY)
    clerk.do("give-discount", anna.subscription, percent=25, periods=2, **WHY)
    clerk.do("give-free-days", anna.subscription, days=5, **WHY)


def test_the_catalogue(clerk, story):
    clerk.do("add-meter", name="Calls", code="call")
    clerk.do("edit-meter", Meter.objects.get(), code="calls")
    clerk.do("set-usage-rates", plan("pro"), meter="calls", unit_price_0="0,05")
    assert plan("pro").usage == [
        {"meter": "calls", "included": "0", "tiers": [{"up_to": None, "unit_price": "0.05"}]}
    ]
    clerk.do("remove-usage-rates", plan("pro"), meter="calls")
    clerk.do("remove-meter", Meter.objects.get())
    clerk.do("add-promo-code", code="sprnig", percent=20, plans=[plan("pro").pk])
    clerk.do("edit-promo-code", PromoCode.objects.get(code="SPRNIG"), code="spring")
    clerk.do("end-promo-code", PromoCode.objects.get(code="SPRING", plans=plan("pro")))
    clerk.do("remove-promo-code", PromoCode.objects.get())
    assert (plan("pro").usage, Meter.objects.count(), PromoCode.objects.count()) == ([], 0, 0)


def test_add_ons_a_code_a_cap_and_a_pause(clerk, story):
    story.metered_plan("api", 1000, can_pause=True)
    PromoCode.objects.create(code="FRIEND", amount=10_000, currency="RUB")
    anna, disk = story.subscriber("transfer", plan="api"), story.add_on("disk", 280)
    clerk.do("set-add-on", anna.subscription, add_on=disk.pk, quantity=2)
    assert anna.pay().amount == 56_000
    clerk.do("use-promo-code", anna.subscription, code="friend")
    clerk.do("end-discount", anna.subscription, **WHY)
    clerk.do("set-cap", anna.subscription, cap="500")
    assert anna.subscription.usage_cap == 50_000
    clerk.do("lift-cap", anna.subscription)
    clerk.do("pause-subscription", anna.subscription, until="2027-04-01")
    clerk.do("call-off-pause", anna.subscription)
    assert (anna.subscription.usage_cap, anna.subscription.paused_until) == (None, None)
    clerk.person.do("pause-subscription", anna.subscription, until="2027-04-01")
    on(story, "03-10")
    clerk.do("move-pause", anna.subscription, until="2027-05-01")
    assert (anna.status, str(anna.subscription.paused_until)) == ("paused", "2027-05-01")
    clerk.do("end-pause", anna.subscription)
    story.tick()
    assert (anna.status, str(anna.invoices[-1].period_start), anna.invoices[-1].total) == (
        "active",
        "2027-03-10",
        156_000,
    )


def test_a_balance(clerk, story):
    anna = story.customer()
    clerk.do("top-up", anna.customer, amount="2000")
    clerk.do("give-credit", anna.customer, amount="300", **WHY)
    clerk.do("withdraw-credit", anna.customer, amount="100", **WHY)
    story.tick()
    assert (anna.invoices[0].total, anna.customer.given_credit) == (200_000, 20_000)
    assert "02-01 invoice" in anna.letters


def test_policies_and_letters(clerk, story):
    anna, business = story.subscriber("link"), Policy.objects.get(code="business")
    clerk.do("copy-policy", business, name="Gentle", code="gentle")
    gentle = Policy.objects.get(code="gentle")
    clerk.do("change-assignment", PolicyAssignment.objects.get(default_for="link"), policy=gentle.pk)
    clerk.do("plan-policy", plan("pro"), policy=gentle.pk)
    clerk.do("subscription-policy", anna.subscription, policy=gentle.pk)
    clerk.do("remove-assignment", PolicyAssignment.objects.get(customer=anna.id))
    clerk.do("customer-policy", anna.customer, policy=gentle.pk)

    on(story, "03-01")
    editor = reverse("admin:policy_editor", args=[gentle.pk])
    rules = shown(clerk.open(editor, "en").context["form"]) | {"suspend_day": 12, "move_cases": "yes"}
    saved = clerk.post(editor, rules | {"seen": clerk.post(editor, rules).context["seen"], "save": ""})
    assert gentle.versions.count() == 2
    story.tick()
    clerk.follow(saved, anna)

    saved = clerk.post(reverse("admin:reword", args=["overdue", "en"]), {"subject": "Do pay", "save": ""})
    assert Wording.objects.get().subject == "Do pay"
    clerk.follow(saved, anna)


def test_a_debt(clerk, story):
    firm = b2b.company(story, ask_before_suspending=True)
    on(story, "02-19", "03-02")
    clerk.do("record-promise", firm.invoices[0], day="2027-03-03", **NOTE)
    clerk.do("extend-grace", firm.invoices[0], until="2027-12-17", **NOTE)
    clerk.do("withdraw-extension", firm.invoices[0], **NOTE)
    clerk.do("extend-grace", firm.invoices[0], until="2027-03-12", **NOTE)
    clerk.do("close-task", firm.customer.tasks.filter(closed_at=None, blocks_billing=False).first())
    clerk.do("resend-invoice", firm.invoices[0])
    on(story, "03-12", "03-15", "03-19")
    clerk.do("approve-suspension", firm.subscription)
    story.tick()
    clerk.do("open-access", firm.subscription, until="2027-03-26", **NOTE)
    clerk.do("void-invoice", firm.invoices[0], choice="cancel", **WHY)


def test_a_sign_up_that_is_partly_paid(clerk, story):
    firm = b2b.company(story, paid_until=None)
    story.tick()
    firm.pay(400)
    on(story, "02-15")
    clerk.do("let-lapse", firm.invoices[0])


def test_invoices_and_the_books(clerk, story):
    firm = b2b.company(story)
    on(story, "02-19")
    clerk.do("reissue-invoice", firm.invoices[0], **WHY)
    clerk.do("confirm-payment", firm.invoices[1], amount="400", reference="17")
    clerk.do("reverse-payment", payments_of(firm)[0], **WHY)
    firm.pay()
    on(story, "04-01")
    clerk.do("send-acts", about=firm, first_date="2027-03-01", last_date="2027-03-31")
    clerk.do("send-act", firm.customer.acts.get())
    clerk.do("fill-in-details", firm.customer, kpp="770101001")
    clerk.do("replace-act", firm.customer.acts.get())
    clerk.do("correct-details", firm.customer, address="Тверь")
    clerk.do("send-reconciliation", firm.customer)
    clerk.do("issue-invoice", firm.customer, description_0="Setup", price_0="1500")
    clerk.do("write-off", firm.invoices[-1], **WHY)
    clerk.do("close-month", month="2027-02-01", anyway="on")


def test_bank_transfers(clerk, story, settings):
    # With no till, an individual's receipt is for staff to issue.
    settings.BILLING_GATEWAYS = {"sandbox": {"class": "sandbox.gateway.SandboxGateway", "receipts": False}}
    firm = b2b.company(story)
    on(story, "02-19")
    story.jump_to("03-05")

    def queued(amount, purpose="За услуги", inn=b2b.OTHER_INN, **changes):
        b2b.upload("03-01", "03-04", b2b.credit("03-03", amount, purpose, str(amount), inn, **changes))
        return BankTransfer.objects.get(outcome="review")

    file = SimpleUploadedFile("kl_to_1c.txt", b2b.statement("02-01", "02-24"))
    clerk.do("upload-statement", file=file)
    transfer = queued(1000, "Оплата за ООО «Ромашка» по счёту 10001")
    clerk.do("vouch-for-days")
    clerk.click("accept-suggestion", "/admin/review/", about=firm)
    clerk.do("undo-transfer", transfer, about=firm, **WHY)
    clerk.do("ignore-transfer", transfer)
    clerk.do("link-transfer", queued(300), about=firm, payments=[firm.pay(300).pk])
    transfer = queued(200, inn="500100732259", ПлательщикСчет="40817810000000000001")
    clerk.do("settle-transfer", transfer, about=firm, invoice_0="10001")
    clerk.do("record-receipt", transfer)
    clerk.do("credit-transfer", queued(900), about=firm, customer=PAYER_INN)
    clerk.do("ignore-by-rule", queued(6, "Проценты"))
    clerk.do("remove-ignore-rule", IgnoreRule.objects.get())
    clerk.do("add-ignore-rule", words="проценты")


def test_refunds_and_disputes(clerk, story, open_till):
    till = open_till("yookassa")
    anna = till.subscriber()
    on(story, "03-01")
    [payment] = payments_of(anna)
    clerk.do("record-refund", payment, amount="100", reference="order 12", **WHY)
    till.fake.fail_next("lost_reply", on="refund")
    clerk.do("refund", payment, amount="200", **WHY)
    clerk.do("refund-was-made", Refund.objects.latest("pk"), **NOTE)
    till.fake.fail_next("lost_request", on="refund")
    clerk.do("refund", payment, amount="300", **WHY)
    clerk.do("refund-was-not-made", Refund.objects.latest("pk"), **NOTE)

    clerk.do("enter-dispute", payment, respond_by="2027-03-15", **WHY)
    clerk.do("dispute-deadline", dispute_of(anna), respond_by="2027-03-18")
    clerk.do("dispute-answered", dispute_of(anna))
    clerk.do("dispute-lost", dispute_of(anna))
    clerk.do("dispute-won", dispute_of(anna))
    clerk.do("resume-charges", dispute_of(anna))


def test_charges_in_doubt(clerk, story, open_till):
    till = open_till("yookassa")
    anna, boris = till.subscriber(), till.subscriber()
    for _ in range(2):
        till.fake.fail_next("lost_reply")
    on(story, "03-01 10:00")
    till.fake.go_down()
    on(story, "03-01 10:30")
    clerk.do("attempt-taken", Attempt.objects.get(customer=anna.id), payment_id="seen-1", **WHY)
    clerk.do("attempt-not-taken", Attempt.objects.get(customer=boris.id), **WHY)


def test_receipts_that_failed(clerk, story, open_till):
    till = open_till("yookassa")
    till.turn_on_receipts()
    for _payer in (till.subscriber(), till.subscriber()):
        till.fake.next_receipt("failed")
    on(story, "03-01 10:00")
    on(story, "03-01 10:05")
    assert "?needs=staff" in clerk.open(list_url(StaffTask), "en").text
    assert clerk.open(f"{list_url(Receipt)}?needs=staff", "en").context["cl"].result_count == 2
    first, second = Receipt.objects.all()
    clerk.do("receipt-is-issued", first, **NOTE)
    clerk.do("send-receipt-again", second, **NOTE)


def test_a_gateways_books(clerk, story, open_till):
    till = open_till("yookassa")
    anna = till.subscriber()
    clerk.click("check-gateway", "/admin/gateways/")
    on(story, "03-01")
    till.hear()
    clerk.do("replay-callback", ReceivedCallback.objects.first(), about=anna)
    story.tick()
    till.fake.charges()[0].status = "cancelled"
    for amount in (500, 600, 700):
        till.fake.take_payment(amount)
    on(story, "03-02")
    unbooked = Difference.objects.filter(kind="unbooked", state="waiting")
    clerk.do("reverse-difference", Difference.objects.get(kind="missing"), **WHY)
    clerk.do("book-difference", unbooked.first(), about=anna, customer=anna.external_id)
    clerk.do("dismiss-difference", unbooked.first(), **WHY)
    clerk.do("dismiss-foreign", **WHY)
    GatewayState.objects.update(cards_doubted_since=clock.now())
    clerk.click("gateway-mended", "/admin/gateways/")
    GatewayState.objects.update(cards_doubted_since=clock.now(), said_mended=False)
    clerk.do("cards-are-invalid", gateway=till.name)


def test_imports_are_released(clerk, story, history, settings):
    story.customer("c")
    # Only live mode holds imports back.
    settings.SANDBOX = False
    load(row("a", status="suspended", paid_until="2027-01-10"), row("b"), row("d"))
    commands.run(*history(commands.invoice(customer_id="c")))
    settings.SANDBOX = True
    clerk.do("release", imported("a").subscription)
    clerk.do("invoice-to-return", imported("a").subscription)
    clerk.apply("release_selected", imported("b").subscription)
    clerk.do("release-invoice", imported("c").invoices[0])
    assert Subscription.objects.filter(awaiting_release=True).count() == 1
    clerk.click("accept-forecast", "/admin/import/forecast/")
    clerk.do("release-all", about=imported("d"))


def test_brakes(clerk, story, settings):
    billed, forgiven = story.subscriber("link"), story.subscriber("link")
    on(story, "05-10")
    clerk.do("bill-missed", billed.subscription)
    clerk.do("skip-missed", forgiven.subscription)
    settings.BILLING_BRAKE_COUNT = settings.BILLING_BRAKE_PERCENT = 0
    story.run_to("05-18")
    assert StaffTask.objects.filter(customer=None, closed_at=None).exists()
    clerk.do("allow-suspensions", about=billed)
    clerk.do("pause", about=billed, **WHY)
    clerk.do("unpause")
    User.objects.update(email="boss@example.com")
    clerk.do("test-alert")


def test_settings(clerk, story):
    clerk.do("add-plan", name="Team", code="team", price="1990,50")
    clerk.do("edit-plan", plan("team"), name="Crew")
    clerk.do("edit-seller", director="Иванов")
    clerk.do("add-bank-account", number="40702810500000000002", bik="044525225")
    clerk.do("edit-bank-account", BankAccount.objects.latest("pk"), bank="Банк")
    clerk.do("remove-bank-account", BankAccount.objects.latest("pk"))
    clerk.do("name-seller", address="Тверь")
    clerk.do("choose-transfers", transfers_known_by="by_hand")
    clerk.do("test-letter", to="owner@example.com")
    clerk.do("decline-step", step="webhook")
    clerk.do("take-up-step", step="webhook")
    clerk.do("load-catalogue", file=SimpleUploadedFile("catalogue.toml", b"plans.team.price = 5"))
    clerk.do("correct-day", date="2027-03-01")
    clerk.do("remove-correction", DayCorrection.objects.get())


def test_colleagues_keys_and_webhooks(clerk, story, start_receiver):
    clerk.do("add-user", username="olga", new_password="a long enough one", roles=["manager"])
    clerk.do("edit-user", User.objects.get(username="olga"), first_name="Olga")
    clerk.do("reset-login", User.objects.get(username="olga"))
    clerk.do("issue-key", name="Shop")
    clerk.do("revoke-key", ApiKey.objects.get(name="Shop"))

    clerk.do("add-endpoint", url=start_receiver().url)
    endpoint = Endpoint.objects.get()
    story.subscriber("link")
    story.tick()
    clerk.do("edit-endpoint", endpoint, url=start_receiver().url)
    clerk.do("test-endpoint", endpoint)
    clerk.do("rotate-secret", endpoint)
    clerk.do("resend-webhook", Webhook.objects.first())
    clerk.do("resend-missed", endpoint)
    clerk.do("remove-endpoint", endpoint)

    clerk.person.user.set_password("the old password")
    clerk.person.user.save()
    clerk.person.force_login(clerk.person.user)
    new = dict.fromkeys(("new_password1", "new_password2"), "the new password")
    clerk.follow(clerk.post(reverse("admin:password_change"), {"old_password": "the old password", **new}))
    assert User.objects.get(pk=clerk.person.user.pk).check_password("the new password")
