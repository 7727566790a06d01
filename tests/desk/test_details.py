"""Typing a customer's details, and correcting them on what was issued."""

import pytest

from backoffice.display import url_of
from customers.models import Customer
from invoices.models import Act
from tests.story import moment, work_until
from tests.support import b2b
from tests.support.exchange_files import PAYER_INN


@pytest.mark.parametrize("role", ["manager", "accountant"])
def test_one_person_corrects_details_and_reissues(story, staff, role):
    person, firm = staff(role), b2b.company(story, paid_until="02-02")
    work_until(moment("02-01 13:00"))
    firm.pay(400)
    (old,) = firm.invoices
    assert "printed there already" in person.do("correct-details", firm.customer).text

    person.do("correct-details", firm.customer, kpp="770101001")
    story.tick()
    old, new = firm.invoices
    assert (old.status, new.buyer["kpp"], new.paid, new.day_zero) == (
        "void",
        "770101001",
        40000,
        old.day_zero,
    )
    assert [one.about for one in firm.messages if one.kind == "invoice_copy"] == [new.id]

    person.do("correct-details", firm.customer, address="Тверь", invoices=[])
    assert len(firm.invoices) == 2
    assert f"earlier details: {new.number}" in person.read(url_of(firm.customer))


def test_an_accountant_reissues_acts_in_the_same_step(story, staff):
    firm, stranger = b2b.company(story, None), b2b.bill(b2b.company(story, None, inn=""), 5)
    invoice = b2b.bill(firm, 100)
    firm.pay()
    story.jump_to("03-02")
    story.tick()
    act, right = Act.objects.get(customer=firm.id), {"name": "АО «Ромашка»", "invoices": [invoice.pk]}
    manager, accountant = staff("manager"), staff("accountant")
    assert "acts" not in manager.send("correct-details", firm.customer).context["form"].fields
    refused = accountant.do("correct-details", firm.customer, name="X", invoices=[stranger.pk])
    assert list(refused.context["form"].errors) == ["invoices"]

    accountant.do("correct-details", firm.customer, **right, acts=[act.pk])
    acts = Act.objects.filter(customer=firm.id).order_by("pk")
    assert ([one.total for one in acts], acts.last().buyer["name"]) == ([10000, -10000, 10000], right["name"])
    assert (firm.invoices[-1].status, firm.invoices[-1].buyer["name"]) == ("paid", right["name"])


def test_a_doubtful_inn_is_saved_only_after_a_question(story, manager):
    def add(**fields):
        return manager.do("add-customer", name="New", external_id="new", email="new@example.com", **fields)

    first = b2b.company(story, None)
    assert "kind is Person" in add(inn=b2b.OTHER_INN).text
    repeated = add(inn=PAYER_INN, kind="company", inn_is_right=f"{b2b.OTHER_INN}/person")
    assert "Another customer has this INN" in repeated.text
    assert url_of(first.customer) in repeated.text
    assert Customer.objects.count() == 1

    assert add(inn=PAYER_INN, kind="company", inn_is_right=f"{PAYER_INN}/company").status_code == 302
    branch = Customer.objects.get(external_id="new")
    assert manager.do("edit-customer", branch, name="Branch").status_code == 302
    assert "kind is Person" in manager.do("edit-customer", branch, kind="person").text
