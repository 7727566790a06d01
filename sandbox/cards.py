from customers.batch import Account
from payments.gateways.base import Method
from payments.methods import cards
from payments.models import Card, Consent
from payments.models.cards import ANY_RATES
from sandbox import gateway


def save_test_card(account: Account, outcomes: list[str], kind: str = Method.CARD) -> Card:
    """Save a card or an SBP account, with consent, whose charges will have these outcomes in turn."""
    consent = account.add(
        Consent(
            source=Consent.Source.SANDBOX,
            given_at=account.now,
            wording="Test card",
            rates=[ANY_RATES],
            covers_one_offs=True,
        )
    )
    return cards.save(account, gateway.NAME, gateway.issue_card(outcomes, kind), consent)
