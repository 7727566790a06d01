import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db.models import F
from django.utils import timezone

from api import keys
from backoffice import worklist
from core import clock
from customers.models import BankAccount, Customer, Seller, TimelineEntry
from dunning.models import Hold
from invoices.models import Accrual, Act, Invoice
from monitoring import diagnosis, watchdog
from notifications import mail
from notifications.models import Message
from payments.bank import coverage
from payments.models import Payment
from payments.models.bank import BankTransfer
from sandbox.demo import bank, cast, crowd
from sandbox.models import Clock, Demo
from subscriptions.models import Collection, Status, Subscription, Terms
from tests.story import day, everything_stored, moment
from tests.support import b2b


@pytest.fixture(autouse=True)
def _credentials(db, monkeypatch):
    monkeypatch.setenv("BILLING_ADMIN_USER", "admin")
    monkeypatch.setenv("BILLING_ADMIN_PASSWORD", "a password")
    monkeypatch.setenv("BILLING_API_KEY", "a-secret-key")


@pytest.fixture
def working_day_after_the_holidays(monkeypatch):
    """The demo ends on the real date. On this one the holidays have moved due dates, and a digest is due."""
    real_now = timezone.now
    shift = moment("01-20") - real_now()
    monkeypatch.setattr(timezone, "now", lambda: real_now() + shift)


@pytest.fixture
def mail_server(settings, mailoutbox):
    settings.SANDBOX_EMAIL_BACKEND = settings.EMAIL_BACKEND
    settings.EMAIL_BACKEND = "sandbox.mail.KeepDemoLetters"
    return mailoutbox


def test_preparing_makes_the_administrator_and_the_key_once():
    call_command("prepare_sandbox")
    stored = everything_stored()
    call_command("prepare_sandbox")

    assert everything_stored() == stored
    admin = User.objects.get(is_superuser=True, username="admin")
    assert admin.check_password("a password")
    assert keys.find("a-secret-key")
    assert not Customer.objects.exists()


def test_a_missing_variable_is_named(monkeypatch):
    monkeypatch.delenv("BILLING_API_KEY")
    with pytest.raises(CommandError, match="Set BILLING_API_KEY"):
        call_command("prepare_sandbox")


def test_a_system_with_data_gets_no_demo_and_its_letters_reach_the_mail_server(story, mail_server, capsys):
    story.subscriber("link", paid_until=None)
    call_command("prepare_sandbox", "--demo")
    story.tick()

    assert "no demo data was added" in capsys.readouterr().out
    assert [letter.to for letter in mail_server] == [["c1@example.com"]]
    assert Customer.objects.count() == 1


def test_the_demos_bank_sends_statements_until_someone_uploads_their_own(story):
    Demo.objects.create(ends_on=day("02-01"), finished=True)
    bank.deliver(0, [], clock.now())
    story.run_to("02-05")
    assert coverage.complete_through() == day("02-04")
    b2b.upload("02-04", "02-04")
    story.run_to("02-09")
    assert coverage.complete_through() == day("02-04")


@pytest.mark.long_run
def test_a_demo_cut_short_is_finished_by_the_next_start_with_every_state_and_a_year_in_it(
    mail_server, monkeypatch, working_day_after_the_holidays
):
    def interrupt_in_the_middle(*letter, build=mail.build):
        if Customer.objects.count() > len(cast.MEMBERS) // 2:
            raise KeyboardInterrupt
        return build(*letter)

    with monkeypatch.context() as patch:
        patch.setattr(mail, "build", interrupt_in_the_middle)
        with pytest.raises(KeyboardInterrupt):
            call_command("prepare_sandbox", "--demo")
    assert clock.now().date() < timezone.localdate()

    call_command("prepare_sandbox")

    assert Clock.load().at is None
    assert Customer.objects.count() == len(cast.MEMBERS) + len(crowd.members(Demo.load().ends_on))
    assert {s.status for s in Subscription.objects.all()} == set(Status)
    assert {s.collection for s in Subscription.objects.all()} == set(Collection)
    unpaid = Invoice.objects.filter(status="open")
    assert (
        unpaid.filter(receivable__overdue_since__isnull=False, customer__manager__isnull=False).count() >= 3
    )
    assert unpaid.filter(paid__gt=0, paid__lt=F("total")).exists()
    assert Payment.objects.filter(unspent__gt=0).exists()
    for row in (*Seller.objects.all(), *BankAccount.objects.all(), *Customer.objects.all()):
        row.full_clean()
    assert Invoice.objects.filter(status="paid").dates("issue_date", "month").count() >= 12
    assert Invoice.objects.filter(status="paid", attempts__state="declined").exists()
    assert Invoice.objects.filter(written_off__gt=0).exists()
    cut_off = TimelineEntry.objects.filter(customer__external_id__contains="firm", data__status="suspended")
    assert {entry.customer.external_id for entry in cut_off} == {"demo-firm-3", "demo-firm-8"}
    assert Terms.objects.filter(state="agreed").exclude(kind="start").count() >= 5
    ended = Subscription.objects.filter(status=Status.CANCELLED)
    assert {s.status_reason for s in ended} == {"customer", "staff", "retention"}
    assert len({s.leaving_reason for s in ended}) >= 5
    assert {hold.kind for hold in Hold.objects.filter(until__gt=clock.now().date())} == {
        "promised",
        "extended",
    }
    assert unpaid.filter(customer__ask_before_suspending=True).exists()
    assert len(Subscription.objects.get(customer__external_id="demo-nika").add_ons) == 2
    assert set(Accrual.objects.filter(discounted__gt=0).values_list("promo_code", flat=True)) == {
        "WELCOME20",
        "PARTNER",
        "WEBINAR",
    }
    assert Invoice.objects.filter(status="paid", lines__kind="usage").exists()
    assert set(Invoice.objects.filter(lines__kind="top_up").values_list("status", flat=True)) == {
        "open",
        "paid",
    }
    assert Customer.objects.filter(given_credit__gt=0).exists()
    told = TimelineEntry.objects.filter(kind__startswith="usage.").values_list("kind", flat=True)
    assert set(told) == {"usage.cap_set", "usage.threshold_reached", "usage.cap_reached"}
    assert {bool(letter.text) for letter in Message.objects.filter(status="sent")} == {True}
    assert {one.outcome for one in BankTransfer.objects.all()} == {"booked", "review", "ignored"}
    assert BankTransfer.objects.filter(outcome="review").count() == 3
    assert Invoice.objects.filter(status="paid", attempts__card__kind="sbp").exists()
    assert Act.objects.filter(customer__external_id="demo-romashka").exists()
    desk = worklist.most_urgent(None, clock.now().date(), 20)
    assert [one.customer.external_id for one in desk if not one.customer.payments.exists()] == ["demo-klever"]
    assert diagnosis.diagnose([]) == []
    assert mail_server == []
    assert watchdog.findings(clock.now()) + watchdog.audit_findings(clock.now()) == []

    stored = everything_stored()
    call_command("prepare_sandbox", "--demo")
    assert everything_stored() == stored
