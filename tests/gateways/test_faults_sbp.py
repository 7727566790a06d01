"""The network's faults once more, by SBP."""

import pytest

from tests.gateways.shop import WITH_SBP, SbpShop
from tests.gateways.test_faults import (  # noqa: F401
    test_a_charge_still_processing_stays_in_doubt_until_it_ends,
    test_a_decline_whose_reply_was_lost_is_found_with_its_reason,
    test_a_page_is_not_called_expired_while_the_bank_is_deciding,
    test_another_orders_payment_is_never_taken_for_ours,
    test_tokens_and_secrets_stay_out_of_logs_and_results,
    test_under_any_fault_a_refund_is_made_at_most_once,
    test_under_any_fault_the_answer_agrees_with_the_gateways_books,
)

pytestmark = pytest.mark.gateways_take_turns


@pytest.fixture(params=WITH_SBP)
def shop(request, open_shop):
    return open_shop(request.param, SbpShop)
