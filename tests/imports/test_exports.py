"""Other systems' files, as they come."""

import io
import json
from datetime import datetime

import openpyxl

from backfills.subscriber_import.subscribers import import_subscribers
from core import clock
from subscriptions.models import Subscription
from tests.support.commands import refused, run
from tests.support.import_files import as_csv, counts, imported, load, row


def at_stripe(customer, **changes):
    usual = {
        "id": f"sub_{customer}",
        "Customer ID": customer,
        "Customer Description": "",
        "Customer Email": f"{customer}@example.com",
        "Plan": "price_1",
        "Quantity": "1",
        "Currency": "rub",
        "Interval": "month",
        "Amount": "1000.00",
        "Status": "active",
        "Created (UTC)": "2026-01-09 22:30",
        "Current Period Start (UTC)": "2027-01-09 22:30",
        "Current Period End (UTC)": "2027-02-09 22:30",
        "Trial Start (UTC)": "",
        "Trial End (UTC)": "",
        "Cancel At Period End": "false",
        "Canceled At (UTC)": "",
        "Customer Name": f"Buyer {customer}",
        "Product": "Pro",
    }
    return usual | changes


def at_woocommerce(customer, **changes):
    usual = {
        "subscription_id": "900",
        "subscription_status": "wc-active",
        "customer_id": customer,
        "start_date": "2026-01-09 22:30:00",
        "trial_end_date": "0",
        "next_payment_date": "2027-02-09 22:30:00",
        "last_payment_date": "2027-01-09 22:31:00",
        "end_date": "0",
        "billing_period": "month",
        "billing_interval": "1",
        "order_tax": "180.33",
        "cart_discount": "0",
        "order_total": "1000.00",
        "order_currency": "RUB",
        "payment_method": "",
        "payment_method_post_meta": "",
        "billing_first_name": "Анна",
        "billing_last_name": "Орлова",
        "billing_email": f"{customer}@example.com",
        "billing_company": "",
        "order_items": "product_id:17|name:Pro|quantity:1|total:819.67|meta:|tax:180.33",
    }
    return usual | changes


def terms():
    return {
        one.customer.external_id: (
            one.plan.code,
            one.status,
            f"{one.paid_until:%m-%d}",
            one.cancel_on and f"{one.cancel_on:%m-%d}",
            one.quantity,
            one.price // 100,
        )
        for one in Subscription.objects.select_related("customer", "plan")
    }


def by_row(findings):
    return {finding.row: finding.message for finding in findings}


def test_stripes_export_needs_no_editing(story):
    story.add_on("disk", 100)
    story.plan("pro-year", 10_000, name="Pro", interval="year")
    ended = {"Status": "canceled", "Ended At (UTC)": "2027-01-20 10:00"}
    rows = [
        at_stripe("late-utc", **{"Customer Name": ""}),
        at_stripe("trial", Status="trialing", Quantity="2", **{"Trial End (UTC)": "2027-02-09 22:30"}),
        at_stripe("owes", Status="past_due"),
        at_stripe("unpaid", Status="unpaid"),
        at_stripe("leaves", **{"Cancel At Period End": "true", "Canceled At (UTC)": "2027-01-12 08:00"}),
        at_stripe("left", **ended),
        at_stripe("never", Status="incomplete_expired"),
        at_stripe("back", id="sub_old", **ended),
        at_stripe("back", Amount="790.00", Coupon="FRIEND"),
        at_stripe("yearly", Plan="price_2", Interval="year", Amount="9000.00"),
        at_stripe("extra", Plan="price_3", Product="disk", Quantity="3", Amount="100.00"),
        at_stripe("extra"),
        at_stripe("long-gone", Plan="price_0", Product="Withdrawn", **ended),
    ]
    summary = load(*rows)
    assert counts(summary) == (9, 0, 0)
    assert terms() == {
        # 22:30 in UTC is the next day in Moscow.
        "late-utc": ("pro", "active", "02-10", None, 1, 1000),
        "trial": ("pro", "trialing", "02-10", None, 2, 1000),
        "owes": ("pro", "active", "01-10", None, 1, 1000),
        "unpaid": ("pro", "suspended", "01-10", None, 1, 1000),
        "leaves": ("pro", "active", "02-10", "02-10", 1, 1000),
        "left": ("pro", "cancelled", "01-20", "01-20", 1, 1000),
        "back": ("pro", "active", "02-10", None, 1, 790),
        "yearly": ("pro-year", "active", "02-10", None, 1, 9000),
        "extra": ("pro", "active", "02-10", None, 1, 1000),
    }
    assert imported("late-utc").customer.name == "late-utc@example.com"
    assert [(one["plan"], one["quantity"]) for one in imported("extra").subscription.add_ons] == [("disk", 3)]
    warnings = by_row(summary.warnings)
    assert (sorted(warnings), "FRIEND" in warnings[10]) == ([8, 9, 10, 14], True)
    assert counts(load(*rows)) == (0, 0, 9)
    # An unknown plan does not excuse a row that would stop a subscription which is running here.
    assert load(at_stripe("back", Plan="price_0", Product="Withdrawn", **ended)).errors[0].row == 2


def test_an_export_that_would_bill_the_wrong_sum_is_refused(story):
    faults = [
        ({"Currency": "usd", "Amount": "12.00"}, "currency is USD"),
        ({"Currency": "", "Amount": "12.00"}, "names no currency"),
        ({"Amount": "100000"}, "in cents"),
        ({"Interval": "year"}, "No plan here is known as 'price_1' with this period"),
        ({"Current Period End (UTC)": "2027-04-09 22:30"}, "period is not that of the plan pro"),
        ({"Status": "past_due", "Current Period Start (UTC)": ""}, "Current Period Start"),
        ({"Status": "frozen"}, "not one of active"),
        ({"Current Period End (UTC)": "soon"}, "'soon' is not a date"),
    ]
    errors = by_row(load(*(at_stripe(f"c{n}", **fault) for n, (fault, _cause) in enumerate(faults))).errors)
    for number, (_fault, cause) in enumerate(faults, start=2):
        assert cause in errors[number]


def test_a_time_in_utc_is_moved_in_a_workbook_too(story):
    book, cells = openpyxl.Workbook(), at_stripe("a")
    cells["Current Period End (UTC)"] = datetime(2027, 2, 9, 22, 30)  # noqa: DTZ001
    book.active.append(list(cells))
    book.active.append(list(cells.values()))
    book.save(file := io.BytesIO())
    assert counts(import_subscribers(file.getvalue(), now=clock.now())) == (1, 0, 0)
    load(at_stripe("serial", **{"Current Period End (UTC)": "46427.9375"}))
    assert (terms()["a"][2], terms()["serial"][2]) == ("02-10", "02-10")


def test_woocommerces_export_needs_no_editing(story, settings):
    story.add_on("disk", 100)
    card = {
        "payment_method": "stripe",
        "payment_method_post_meta": "_stripe_customer_id:cus_1|_stripe_source_id:pm_1",
    }
    two_items = "product_id:17|name:Pro|quantity:2|total:1500|tax:0;product_id:18|name:disk|quantity:1|total:100|tax:0"
    stopped = {"next_payment_date": "0"}
    rows = [
        at_woocommerce("1", **card),
        at_woocommerce("2", trial_end_date="2027-02-09 22:30:00"),
        at_woocommerce("3", subscription_status="wc-on-hold", next_payment_date="2027-01-09 10:00:00"),
        at_woocommerce(
            "4", subscription_status="wc-pending-cancel", end_date="2027-02-20 10:00:00", **stopped
        ),
        at_woocommerce("5", subscription_status="wc-expired", end_date="2027-01-20 10:00:00", **stopped),
        at_woocommerce("6", subscription_status="wc-pending", **stopped),
        at_woocommerce(
            "7", order_items=two_items, order_total="1600", payment_method="bacs", billing_company="ООО «Икс»"
        ),
    ]
    # The only gateway here is not the one that holds the card.
    assert "saved at Stripe" in by_row(load(*rows, dry_run=True).warnings)[2]
    stripe = {
        "class": "payments.gateways.stripe.Stripe",
        "secret_key": "sk_test_1",
        "webhook_secret": "whsec_1",
    }
    settings.BILLING_GATEWAYS = {
        **settings.BILLING_GATEWAYS,
        "abroad": stripe | {"live": False, "base_url": "http://127.0.0.1:9"},
    }
    assert counts(load(*rows, consent_attested="The director")) == (6, 0, 0)
    assert terms() == {
        "1": ("pro", "active", "02-10", None, 1, 1000),
        "2": ("pro", "trialing", "02-10", None, 1, 1000),
        "3": ("pro", "suspended", "01-09", None, 1, 1000),
        "4": ("pro", "active", "02-20", "02-20", 1, 1000),
        "5": ("pro", "cancelled", "01-20", "01-20", 1, 1000),
        "7": ("pro", "active", "02-10", None, 2, 750),
    }
    anna, firm = imported("1"), imported("7")
    saved = anna.customer.cards.get()
    assert (anna.customer.name, anna.subscription.collection) == ("Анна Орлова", "card")
    assert (saved.gateway, saved.for_gateway().token, saved.gateway_customer) == ("abroad", "pm_1", "cus_1")
    assert (firm.customer.name, firm.customer.kind, firm.subscription.collection) == (
        "ООО «Икс»",
        "company",
        "transfer",
    )


def test_the_command_names_all_that_is_missing_and_takes_columns_and_plans_by_name(story, tmp_path):
    cells = {
        "customer_id": "a",
        "Who": "Anna",
        "Box": "a@example.com",
        "Package": "Gold",
        "Till (UTC)": "2027-02-28 23:00",
    }
    (path := tmp_path / "list.csv").write_bytes(
        as_csv(cells | {"Trial Start": "2026-01-01", "Баланс": "700"})
    )
    said = refused("import_subscriptions", path)
    assert [name for name in ("name", "email", "plan", "paid_until") if f"column {name} " not in said] == []
    assert ("--column" in said, "trial_ends" in said) == (True, False)
    columns = ["name=Who", "email=Box", "plan=Package", "paid_until=Till (UTC)", "price=Баланс"]
    command = ["import_subscriptions", path, *(f"--column={one}" for one in columns), "--plan=Gold=pro"]
    assert "no header 'Seats'" in refused(*command, "--column=quantity=Seats")
    assert "must be NAME=HEADER" in refused(*command, "--column=seats=Who")
    assert "must be NAME=CODE" in refused(*command, "--plan=Gold=gold")
    assert json.loads(run(*command, "--json"))["created"] == 1
    assert (terms(), imported().credit) == ({"a": ("pro", "active", "03-01", None, 1, 700)}, 0)


def test_a_file_of_our_own_is_not_taken_for_an_export(story):
    load(row(status="past_due", **{"Current Period End": "2027-04-01"}))
    assert terms()["a"][2] == "03-01"
