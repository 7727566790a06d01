import pytest

from tests.histories import memory
from tests.histories.bugs import PRICING_BUGS
from tests.histories.search import invent, search
from tests.support.factories import SellerFactory
from tests.support.variants import examples, is_long

USUAL = examples(70, long=500)
# A history in which these are refused, or never come up, shows nothing about amounts.
PRICED = (
    "subscribe change-plan undo-change cancel resume cancel-now set-collection give-discount give-free-days "
    "set-price move-subscribers reissue-invoice void-invoice write-off refund record-refund reverse-payment "
    "dispute-lost set-add-on use-promo-code end-discount usage set-cap lift-cap top-up give-credit withdraw-credit "
    "sell pause-subscription move-pause call-off-pause end-pause"
)


@pytest.fixture
def make(db, settings, monkeypatch):
    SellerFactory()
    return memory.install(settings, monkeypatch)


def test_random_histories_bill_what_the_reference_says(make, seeds, tally_of):
    tally = tally_of(memory.InMemory)
    search(make, invent, seeds(USUAL), tally, shrink=True)
    assert len(seeds(USUAL)) < USUAL or set(PRICED.split()) <= set(tally.requests)


@pytest.mark.parametrize("name", PRICING_BUGS)
def test_a_pricing_bug_is_found_unaided(name, make, monkeypatch):
    bug = PRICING_BUGS[name]
    bug.put_in(monkeypatch)
    with pytest.raises(AssertionError, match=bug.complaint) as failure:
        search(make, invent, range(0 if is_long() else bug.first_found_in, 500))
    print(name, failure.value.__notes__[0].splitlines()[0])
