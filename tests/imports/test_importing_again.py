import pytest

from billing import cancellation
from customers.models import Customer
from payments.methods import cards
from subscriptions.models import Plan, Subscription
from tests.story import day, everything_stored
from tests.support.import_files import CARD, counts, imported, load, row


def assert_changes_nothing(*rows, warning=None, **options):
    before = everything_stored()
    summary = load(*rows, **options)
    assert counts(summary) == (0, 0, len(rows))
    assert everything_stored() == before
    assert warning in summary.warnings[0].message if warning else not summary.warnings


def test_the_same_file_changes_nothing_before_or_after_billing(story):
    rows = [
        row("a", **CARD, credit="100", manager="new", inn="1234567894"),
        row("b", status="cancelling"),
        row("c", status="trialing"),
        row("d", status="suspended"),
        row("e", status="cancelled"),
    ]
    load(*rows)
    assert_changes_nothing(*rows)
    story.run_to("03-02")
    Plan.objects.update(price=1)
    assert_changes_nothing(*rows)
    assert imported().credit == 0


def test_what_the_file_changed_is_updated_and_an_empty_cell_is_left_alone(story):
    load(row("a", price="790", quantity="2", paid_until="2027-01-31"), row("b"), row("c"))
    edited = [row("a", quantity="3", paid_until="2027-02-28"), row("b", email="new@example.com"), row("c")]
    assert counts(load(*edited)) == (0, 2, 1)
    assert imported("b").customer.email == "new@example.com"
    assert_changes_nothing(*edited)
    story.run_to("02-26")
    assert [(i.total, i.period_start, i.period_end) for i in imported().invoices] == [
        (237_000, day("02-28"), day("03-31"))
    ]


@pytest.mark.parametrize("status", ["cancelling", "cancelled", "suspended"])
def test_a_later_file_can_stop_a_subscription_from_being_charged(story, status):
    load(row(**CARD))
    assert counts(load(row(**CARD, status=status))) == (0, 1, 0)
    story.tick()
    assert imported().letters == []
    story.run_to("03-02")
    assert (imported().charges, imported().subscription.access) == ([], "none")


@pytest.mark.parametrize(
    ("first", "then", "warning"),
    [
        ({"status": "cancelled"}, {"status": "active"}, "is cancelled"),
        ({"status": "cancelling"}, {"status": "active"}, "never undoes a cancellation"),
        ({}, {"paid_until": "2027-02-01"}, "would move back"),
        ({}, {"status": "trialing"}, "cannot start again"),
        ({"credit": "100"}, {"credit": "200"}, "booked once"),
    ],
)
def test_a_change_that_could_bill_or_credit_twice_is_only_reported(story, first, then, warning):
    load(row(**first))
    assert_changes_nothing(row(**then), warning=warning)


def test_a_subscription_billed_here_no_longer_follows_the_file(story):
    load(row())
    story.run_to("02-27")
    assert_changes_nothing(row(price="5"), warning="billed or changed here")


@pytest.mark.parametrize("at_once", [False, True])
def test_a_cancellation_made_here_stands(story, at_once):
    load(row(status="active"))
    imported().do(cancellation.cancel, at_once=at_once)
    assert_changes_nothing(row(status="active"))
    assert_changes_nothing(row(status="active", paid_until="2027-04-01"), warning="not applied")


def test_a_removed_card_is_not_restored_even_under_a_new_token(story):
    load(row(**CARD))
    with imported().acting() as account:
        cards.remove(account)
    assert_changes_nothing(row(**CARD), warning="removed", consent_attested="Finance")
    assert_changes_nothing(row(**{**CARD, "card_token": "newer"}), warning="removed")


def test_a_card_saved_here_is_not_replaced(story):
    load(row(**CARD))
    imported().save_card("ok")
    assert_changes_nothing(row(**CARD), warning="replaced")


def test_consent_can_follow_in_a_later_import(story):
    unasked = row(collection="card", card_token="tok")
    load(unasked)
    assert counts(load(unasked, consent_attested="Finance")) == (0, 1, 0)
    assert_changes_nothing(unasked, consent_attested="Finance")
    story.run_to("03-01")
    assert imported().charges == ["03-01 ok"]


def test_a_detail_changed_here_is_kept_while_others_follow_the_file(story):
    load(row())
    Customer.objects.update(email="here@example.com")
    assert_changes_nothing(row())
    summary = load(row(name="Новое имя", email="file@example.com"))
    assert (imported().customer.name, imported().customer.email) == ("Новое имя", "here@example.com")
    assert [warning.message for warning in summary.warnings] == ["Kept the email set here."]


def test_a_row_is_known_by_the_plan_first_imported(story):
    load(row(plan="start"))
    Subscription.objects.update(plan=Plan.objects.get(code="pro"))
    assert_changes_nothing(row(plan="start"))
    assert counts(load(row(plan="pro"))) == (0, 0, 1)


def test_a_plan_taken_here_is_never_imported_on_top(story):
    story.subscriber("link", external_id="a", name="Клиент a")
    assert counts(load(row())) == (0, 0, 1)
    Subscription.objects.update(plan=Plan.objects.get(code="start"))
    assert_changes_nothing(row(), warning="took the plan pro here")


@pytest.mark.parametrize("status", ["", "cancelled"])
def test_a_plan_edited_in_the_file_is_an_error(story, status):
    load(row(plan="start"))
    before = everything_stored()
    errors = load(row(plan="pro", status=status)).errors
    assert [(error.row, "gave this customer start" in error.message) for error in errors] == [(2, True)]
    assert everything_stored() == before


def test_an_edited_plan_does_not_bring_back_a_customer_who_cancelled_here(story):
    load(row(plan="start"))
    imported().do(cancellation.cancel, at_once=True)
    assert load(row(plan="pro")).errors


def test_a_second_plan_comes_in_beside_the_first_row_or_after_it_has_ended(story):
    load(row("a", plan="start"), row("b", plan="start", status="cancelled"))
    assert counts(load(row("a", plan="start"), row("a"), row("b"))) == (2, 0, 1)


def test_a_new_plan_beside_one_taken_here_is_pointed_out(story):
    story.subscriber("link", external_id="a", name="Клиент a", plan="start")
    summary = load(row())
    assert counts(summary) == (1, 0, 0)
    assert "also has the plan start" in summary.warnings[0].message


def renew_once(story):
    load(row(**CARD))
    story.jump_to("03-01")
    story.tick()
    assert imported().charges == ["03-01 ok"]


@pytest.mark.parametrize(
    ("newer", "ends_on"),
    [
        ({"status": "cancelled"}, "04-01"),
        ({"status": "cancelling", "paid_until": "2027-04-10"}, "04-10"),
    ],
)
def test_a_cancellation_in_a_newer_file_stops_renewals_and_keeps_the_paid_days(story, newer, ends_on):
    renew_once(story)
    letters = imported().letters
    summary = load(row(**CARD, **newer))
    assert counts(summary) == (0, 1, 0)
    assert f"ends on 2027-{ends_on}" in summary.warnings[0].message
    assert_changes_nothing(row(**CARD, **newer))
    story.tick()
    assert (imported().letters, imported().subscription.access) == (letters, "full")
    story.jump_to(ends_on)
    story.tick()
    assert (imported().charges, imported().status) == (["03-01 ok"], "cancelled")


def test_a_cancellation_reaches_a_subscription_in_grace_and_frees_its_part_payment(story):
    load(row())
    story.jump_to("03-02")
    story.tick()
    imported().pay(300)
    assert counts(load(row(status="cancelled"))) == (0, 1, 0)
    assert (imported().status, imported().invoices[0].status, imported().credit) == ("cancelled", "void", 300)


def test_a_cancellation_is_found_under_the_plan_moved_to_here(story):
    load(row(plan="start"))
    Subscription.objects.update(plan=Plan.objects.get(code="pro"), quantity=2)
    assert counts(load(row(plan="pro", status="cancelled"))) == (0, 1, 0)
    assert imported().subscription.cancel_on == day("03-01")


def test_the_same_file_does_not_cancel_what_was_resumed_here(story):
    renew_once(story)
    load(row(**CARD, status="cancelled"))
    assert imported().subscription.cancel_on == day("04-01")
    imported().do(cancellation.resume)
    assert_changes_nothing(row(**CARD, status="cancelled"))


def test_undoing_an_imported_cancellation_does_not_bill_what_was_paid_elsewhere(story):
    renew_once(story)
    load(row(**CARD, status="cancelling", paid_until="2027-05-01"))
    imported().do(cancellation.resume)
    story.run_to("05-01")
    assert imported().charges == ["03-01 ok", "05-01 ok"]


def test_a_row_that_is_not_used_books_nothing(story):
    here = story.subscriber("card", external_id="a", name="Клиент a")
    unused = row(**CARD, credit="500", inn="1234567894")
    summary = load(unused)
    assert "Not used" in summary.warnings[0].message
    assert (counts(summary), here.credit) == ((0, 0, 1), 0)
    assert counts(load(unused, row(plan="start"))) == (1, 0, 1)
    assert (here.credit, here.customer.inn, here.customer.cards.count()) == (0, "", 0)
    load(unused, row(plan="start", credit="500"))
    assert here.credit == 500


def test_an_edited_customer_id_does_not_have_one_card_charged_for_two(story):
    load(row("a", **CARD))
    renamed = row("b", **CARD, email="A@example.com")

    [error] = load(renamed).errors
    assert "has the email and the card of" in error.message
    assert counts(load(row("a", **CARD), renamed)) == (1, 0, 1)


def test_a_trial_that_was_paid_for_elsewhere_goes_on_following_the_file(story):
    load(row(**CARD, status="trialing", paid_until="2027-02-10"))
    assert counts(load(row(**CARD, status="active", paid_until="2027-03-10"))) == (0, 1, 0)
    assert imported().subscription.trial_ends_on == day("02-10")
    assert counts(load(row(**CARD, status="active", paid_until="2027-04-10"))) == (0, 1, 0)
    assert imported().subscription.paid_until == day("04-10")
