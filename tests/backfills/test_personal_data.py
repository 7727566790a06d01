import json
import re

import pytest
from django.apps import apps
from django.db import DatabaseError, models

from backfills.personal_data.personal_fields import DELETED, ERASED, KEPT
from backfills.personal_data.stored_rows import rows_about
from billing import balance, cancellation, pausing
from core import clock
from customers.models import TimelineEntry
from invoices import documents
from invoices.models import Invoice
from payments import manual
from payments.models import Payment
from reports import act_issuing
from subscriptions import usage_intake
from subscriptions.models import UsageEvent
from tests.story import day, everything_stored, roubles
from tests.support import b2b
from tests.support.commands import refused, run

PERSONAL = re.compile(rf"тайн|secret|ромашка|{b2b.PAYER_INN}", re.IGNORECASE)


@pytest.fixture
def former(story):
    """A customer who has left, and whose every piece of text matches PERSONAL."""
    customer = b2b.company(
        story,
        "card",
        card=["insufficient_funds", "ok"],
        external_id="secret-7",
        name="ООО «Тайна»",
        email="secret@example.com",
        extra_emails=["secret.too@example.com"],
        address="Тайный пер., 1",
        contract="Тайный договор",
    )
    story.run_to("03-03")
    b2b.bill(customer, 700, "Тайная услуга")
    mistake = customer.pay(100, reference="Тайное поручение")
    with customer.acting() as account:
        manual.reverse(account, account.get(Payment, mistake.id), "Тайная ошибка")
    b2b.upload("03-03", "03-03", b2b.credit("03-03", 700, "Тайная оплата по счёту № 10002"))
    customer.do(cancellation.cancel, by_staff=True, at_once=True)
    customer.do(cancellation.explain, next(iter(cancellation.Leaving)), "Тайная причина")
    story.run_to("03-04")
    story.jump_to("04-01")
    act_issuing.issue_all(clock.now())
    return customer


def personal_rows():
    return [(table, row) for table, row in everything_stored() if PERSONAL.search(row)]


def test_anonymising_leaves_nothing_personal_and_keeps_the_books(story, former):
    def books():
        invoices = Invoice.objects.order_by("pk").values_list("number", "issue_date", "total", "vat", "paid")
        return list(invoices), list(Payment.objects.order_by("pk").values_list("amount", "received_on"))

    bystander = story.subscriber("link", paid_until="04-01")
    story.tick()
    theirs = {row for row in everything_stored() if str(bystander.id) in row[1]}
    before = books()
    assert len({table for table, _row in personal_rows()}) >= 10
    run("anonymise_customer", "secret-7")
    assert personal_rows() == []
    assert books() == before
    assert theirs <= everything_stored()
    story.tick()
    run("check_billing")
    assert all(entry.text("RUB") for entry in TimelineEntry.objects.all())
    assert documents.invoice_pdf(former.invoices[0]).render().startswith(b"%PDF")
    with pytest.raises(DatabaseError):
        Invoice.objects.update(title="The guards are back")


def test_an_erased_transfer_is_not_booked_again_from_the_same_statement(former):
    run("anonymise_customer", "secret-7")
    b2b.upload("03-03", "03-03", b2b.credit("03-03", 700, "Тайная оплата по счёту № 10002"))
    assert (b2b.money_held(), personal_rows()) == (1700, [])


def test_a_customer_who_is_served_or_owes_is_not_anonymised(story):
    story.subscriber("link", external_id="served")
    b2b.bill(story.customer("owes"), 100)
    assert "live subscription" in refused("anonymise_customer", "served")
    assert "open invoice" in refused("anonymise_customer", "owes")


def test_every_text_field_about_a_customer_is_erased_or_known_to_be_impersonal(story):
    texts = (
        models.CharField,
        models.TextField,
        models.JSONField,
        models.BinaryField,
        models.GenericIPAddressField,
    )
    about = {model._meta.label_lower for model in rows_about(story.customer().customer)}
    unclassified = [
        f"{label}.{field.name}"
        for label in about - set(DELETED)
        for field in apps.get_model(label)._meta.concrete_fields
        if isinstance(getattr(field, "base_field", field), texts) and not field.choices
        if field.name not in [*ERASED.get(label, ()), *KEPT.get(label, "").split()]
    ]
    assert unclassified == [], "List these in backfills/personal_data/personal_fields.py."


def test_every_model_that_points_at_a_customers_row_is_searched(story):
    about = set(rows_about(story.customer().customer))
    pointing = {
        model for model in apps.get_models() for f in model._meta.concrete_fields if f.related_model in about
    }
    assert pointing - about == set(), "Find these in backfills/personal_data/stored_rows.py."


def test_the_export_has_all_of_one_customer_and_no_way_to_act_as_them(story, former, tmp_path):
    other = story.subscriber("card", card=["ok"], name="Bystander")
    former_token = former.save_card("ok").for_gateway().token
    run("export_customer", "secret-7", path := tmp_path / "out.json")
    text = path.read_text()
    data = json.loads(text)["data"]
    assert data["customers.customer"][0]["address"] == "Тайный пер., 1"
    assert [invoice["total"] for invoice in data["invoices.invoice"]] == [100000, 70000]
    assert data["payments.banktransfer"][0]["purpose"].startswith("Тайная оплата")
    assert {letter["kind"] for letter in data["notifications.message"]} >= {"overdue", "receipt"}
    for withheld in (former_token, former.invoices[0].token, "http", str(other.id), "Bystander"):
        assert withheld not in text
    assert path.stat().st_mode & 0o777 == 0o600
    assert "Cannot write" in refused("export_customer", "secret-7", tmp_path / "nowhere" / "out.json")


def test_an_administrator_exports_and_anonymises_in_the_admin(former, boss, staff):
    link = re.search(r'href="([^"]*customer-export[^"]*)"', boss.do("export-customer", former.customer).text)[
        1
    ]
    assert boss.get(link).json()["data"]["customers.customer"][0]["name"] == "ООО «Тайна»"
    assert staff("manager").get(link).status_code == 403
    assert "not the id" in boss.do("anonymise-customer", former.customer, customer_id="other").text
    assert personal_rows()
    page = boss.do("anonymise-customer", former.customer, customer_id="secret-7").url
    assert "Personal data erased." in boss.read(page)
    assert personal_rows() == []


def test_usage_a_pause_and_given_credit_are_exported_and_then_erased(story, tmp_path):
    def use(event_id, customer="secret-7"):
        usage_intake.record([usage_intake.Event(event_id, customer, "calls", 30, began)], clock.now())

    story.metered_plan("api", 1000, included=10, can_pause=True)
    anna, began = (
        story.subscriber("link", plan="api", paid_until="02-03", external_id="secret-7"),
        clock.now(),
    )
    use("secret@example.com/1")
    use("theirs", story.customer().external_id)
    with anna.acting() as account:
        balance.give_credit(account, roubles(300), "Тайный подарок")
    anna.do(pausing.pause, day("03-01"))
    story.run_to("02-04")
    assert (anna.status, "live subscription" in refused("anonymise_customer", "secret-7")) == ("paused", True)
    anna.do(cancellation.cancel)
    use("secret@example.com/2")
    assert "usage that is about to be invoiced" in refused("anonymise_customer", "secret-7")
    story.run_to("02-05")
    run("export_customer", "secret-7", path := tmp_path / "out.json")
    data = json.loads(path.read_text())["data"]
    assert [event["id"][-2:] for event in data["subscriptions.usageevent"]] == ["/1", "/2"]
    assert [move["amount"] for move in data["invoices.givencredit"]] == [30_000, -2000, -3000]
    letters = anna.letters
    run("anonymise_customer", "secret-7")
    story.tick()
    assert (personal_rows(), anna.customer.given_credit, anna.letters) == ([], 0, letters)
    assert [event.id for event in UsageEvent.objects.all()] == ["theirs"]
    assert all(entry.text("RUB") for entry in TimelineEntry.objects.all())
    run("check_billing")
