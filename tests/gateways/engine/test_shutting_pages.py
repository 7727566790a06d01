import pytest

from dunning import charges
from invoices.models import Invoice
from payments.models import Attempt
from tests.support.gateways.tbank import error

pytestmark = pytest.mark.gateways_take_turns


@pytest.mark.also_at("cloudpayments")
@pytest.mark.parametrize("payer_pays", [True, False])
@pytest.mark.parametrize("name", ["stripe", "tbank", "cloudpayments"])
@pytest.mark.first_case_stands_in
def test_the_card_waits_for_a_page_that_could_not_be_shut(story, open_till, monkeypatch, name, payer_pays):
    till = open_till(name)
    anna = till.subscriber()
    till.fake.decline_next()
    story.jump_to("03-01")
    story.tick()
    url = till.open_page(anna)

    def retry():
        with anna.acting() as account:
            charges.retry(account, account.get(Invoice, anna.invoices[0].id))

    with monkeypatch.context() as patch:
        if name == "tbank":
            patch.setattr(till.fake, "cancel", lambda request: error(9999))
        else:
            till.fake.fail_next("429", on="cancel")
        retry()
        story.run_to("03-01 12:00:20")
    assert (till.agreed_charges(), Attempt.objects.get(kind="page").maybe_paid) == (0, True)

    if payer_pays:
        assert till.fake.pay_page(url)
    story.run_to("03-01 12:10")
    if anna.invoices[0].is_open:
        retry()
        story.run_to("03-01 12:20")
    assert not till.fake.pay_page(url)
    assert (till.agreed_charges(), anna.invoices[0].status, anna.credit) == (1, "paid", 0)
