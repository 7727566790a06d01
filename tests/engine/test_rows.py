"""The quick ways to build, read and write rows give what Django's own would."""

from datetime import UTC, datetime

from django.apps import apps
from django.db import connection, models

from backfills.personal_data.anonymising import anonymise
from core import clock
from core.models import Row
from customers import locking
from customers.models import Customer, TimelineEntry
from invoices.models import Invoice


def test_a_new_row_has_the_defaults_that_django_gives_and_shares_none_that_can_change():
    for model in (model for model in apps.get_models() if issubclass(model, Row)):
        quick, other, usual = model(), model(), model.__new__(model)
        models.Model.__init__(usual)
        assert vars(quick).keys() == vars(usual).keys()
        for name in vars(usual).keys() - {"_state"}:
            value = vars(quick)[name]
            assert value == vars(usual)[name] or value != vars(other)[name], (model, name)
            assert not isinstance(value, list | dict) or value is not vars(other)[name], (model, name)


def test_rows_can_still_be_given_related_objects_and_be_loaded_in_part(story):
    customer = story.customer(name="Ёж").customer
    assert Invoice(customer=customer).customer_id == customer.id
    partial = Customer.objects.only("email").get()
    assert "name" in partial.get_deferred_fields()
    assert (partial.name, customer._state.adding, customer._state.db) == ("Ёж", False, "default")


def test_awkward_text_and_moments_come_back_as_they_were_written(story):
    text, at = "\"'\\ %s {1,2} \n\u2028 😀", clock.local(datetime(2027, 3, 1, 21, 0, 0, 120, UTC))
    with locking.locked(story.customer().id, now=at, actor=text) as account:
        account.record("contact.call", note=text, day=at.date(), ids=(account.customer.id,))
    entry = TimelineEntry.objects.get()
    assert (entry.actor, entry.at, entry.at.tzinfo) == (text, at, UTC)
    assert entry.data == {"note": text, "day": "2027-03-02", "ids": [str(account.customer.id)]}


def triggers_to_skip():
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('pgtrigger.ignore')::text[]")
        return cursor.fetchone()[0]


def test_triggers_find_an_empty_list_of_triggers_to_skip_even_after_some_were_lifted(story):
    assert triggers_to_skip() == []
    anonymise(story.customer().id, now=clock.now(), actor="admin")
    assert triggers_to_skip() == []
