from importlib import import_module

from django.db import connection

from backfills.personal_data import export
from core import clock
from customers.models import Customer
from tests.support import b2b
from tests.support.exchange_files import PAYER_INN


def save(client, inn):
    details = {"name": "New name", "email": "new@example.com", "inn": inn, "language": "en"}
    return client.post("/portal/details", details)


def test_a_customer_cannot_take_the_transfer_of_another_by_typing_their_inn(story, signed_in):
    b2b.company(story)
    other = b2b.company(story, inn=b2b.OTHER_INN, quantity=2)
    story.run_to("02-20 12:00")
    reply = save(signed_in(other), f" {PAYER_INN} ")
    assert other.customer.inn == b2b.OTHER_INN
    assert "write to support" in reply.text
    b2b.upload("02-20", "02-20", b2b.credit("02-20", 2000, "Оплата за подписку"))
    assert b2b.balances(other) == [2000]


def test_a_shared_inn_can_be_kept_or_cleared_and_a_free_one_taken(story, signed_in):
    story.customer()
    b2b.company(story)
    branch = b2b.company(story)
    for inn in (PAYER_INN, "", "7702000029"):
        assert (save(signed_in(branch), inn).status_code, branch.customer.inn) == (302, inn)


def test_an_inn_counts_as_typed_until_staff_or_the_product_vouch_for_it(story, signed_in, api, boss):
    anna = story.customer()
    vouchers = {
        PAYER_INN: lambda: boss.do("confirm-inn", anna.customer),
        "7702000029": lambda: api.call("PATCH", "/customers/c1", {"inn": "7702000029"}),
        "1234567894": lambda: boss.do("edit-customer", anna.customer, inn=PAYER_INN, kind="company"),
    }
    for inn, vouch in vouchers.items():
        save(signed_in(anna), inn)
        boss.do("edit-customer", anna.customer, address=inn)
        assert "The customer typed this INN" in boss.read(f"/admin/customers/customer/{anna.id}/change/")
        vouch()
        save(signed_in(anna), anna.customer.inn)
        assert not anna.customer.inn_typed_by_customer


def test_an_inn_that_somebody_typed_does_not_keep_its_holder_out(story, signed_in):
    first, second = story.customer(), story.customer()
    for subscriber in (first, second):
        save(signed_in(subscriber), PAYER_INN)
    assert second.customer.inn == PAYER_INN


def test_typing_an_inn_does_not_put_its_transfers_in_the_export(story, signed_in):
    anna = story.customer()
    save(signed_in(anna), PAYER_INN)
    story.jump_to("02-02")
    b2b.upload("02-01", "02-01", b2b.credit("02-01", 2000, "Оплата за подписку"))
    assert export.collect(anna.id, now=clock.now())["payments.banktransfer"] == []


def test_the_migration_trusts_a_stored_inn_only_if_the_customer_cannot_have_typed_it(story):
    typed = ("customer.details_changed", {})
    histories = {
        "never in the portal": [],
        "typed": [typed],
        "set by the API since": [typed, ("customer.edited", {"fields": "name, inn"})],
        "imported since": [typed, ("import.customer_updated", {"columns": "inn"})],
        "edited by staff since": [typed, ("customer.edited", {})],
        "typed after the API": [("customer.edited", {"fields": "inn"}), typed],
        "invoiced before": ["invoice", typed],
        "invoiced since": [typed, "invoice"],
    }
    people = {name: story.customer(name.replace(" ", "-"), name=name, inn=PAYER_INN) for name in histories}
    for step in range(2):
        story.jump_to(f"02-0{step + 2}")
        for name, history in histories.items():
            for event in history[step : step + 1]:
                if event == "invoice":
                    people[name].subscribe("pro", "link")
                else:
                    with people[name].acting() as account:
                        account.record(event[0], **event[1])
    with connection.cursor() as cursor:
        cursor.execute(import_module("customers.migrations.0002_release_0_2").MARK_TYPED)
    marked = Customer.objects.filter(inn_typed_by_customer=True).values_list("name", flat=True)
    assert set(marked) == {"typed", "edited by staff since", "typed after the API", "invoiced since"}
