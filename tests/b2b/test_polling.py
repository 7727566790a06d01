import pytest

from billing.engine import chores
from core.models import Heartbeat
from customers.models import StaffTask
from payments.bank import coverage
from payments.models.bank import BankStatement
from tests.story import day
from tests.support.b2b import balances, bill, company, credit, money_held, outcomes, upload
from tests.support.exchange_files import OURS, PAYER_INN
from tests.support.fake_bank import TOKEN, running_bank

CHORE = "bank_statements"
ORDER = {
    "at": "2027-02-03T09:00:00Z",
    "docDate": "2027-02-03T09:00:00Z",
    "payPurpose": "Оплата по счёту № 10001",
}


@pytest.fixture
def bank(story, settings):
    with running_bank() as bank:
        settings.BILLING_BANK_URL, settings.BILLING_BANK_TOKEN = bank.url, TOKEN
        settings.BILLING_BANK_ACCOUNTS = [OURS]
        yield bank


def poll_at(story, when):
    """Returns the error that staff see afterwards."""
    story.jump_to(when)
    chores.run(CHORE)
    return Heartbeat.objects.get(name=CHORE).error


def test_polls_book_a_transfer_once_and_a_file_with_it_adds_nothing(story, bank):
    bill(firm := company(story, None), 5000)
    bank.receive(**ORDER)
    assert [poll_at(story, when) for when in ("02-10 12:00", "02-10 12:05", "02-10 12:20")] == [""] * 3
    assert (len(bank.queries), BankStatement.objects.count()) == (2, 1)
    assert (balances(firm), coverage.complete_through()) == ([0], day("02-09"))
    assert upload("02-01", "02-09", credit("02-03", 5000)).as_json()["known"] == 1


def test_what_may_be_the_same_money_from_the_other_source_goes_to_review(story, bank):
    bill(company(story, None), 10000)
    bank.receive(**ORDER, documentNumber=None, payer={"inn": PAYER_INN})
    poll_at(story, "02-04")
    upload("02-01", "02-03", credit("02-03", 5000))
    assert (outcomes(), money_held()) == (["booked inn_and_number", "review other_source"], 5000)


@pytest.mark.parametrize(("status", "tasks"), [(401, 1), (503, 0)])
def test_a_failure_stays_visible_between_polls_until_one_succeeds(story, bank, status, tasks):
    bank.mishaps = [(status, {})]
    assert str(status) in poll_at(story, "02-04 12:00")
    assert str(status) in poll_at(story, "02-04 12:01")
    assert (len(bank.queries), StaffTask.objects.filter(closed_at=None).count()) == (1, tasks)
    assert poll_at(story, "02-04 12:15") == ""
    assert not StaffTask.objects.filter(closed_at=None)


def test_with_no_token_nothing_is_asked_and_with_no_account_staff_are_told(story, bank, settings):
    settings.BILLING_BANK_ACCOUNTS = []
    assert "BILLING_BANK_ACCOUNTS" in poll_at(story, "02-04")
    settings.BILLING_BANK_TOKEN = ""
    assert (poll_at(story, "02-05"), bank.queries) == ("", [])
