from customers.batch import Account
from payments.methods import cards
from payments.models import Card, Consent
from payments.models.cards import ANY_RATES
from sandbox import gateway


def save_test_card(account: Account, outcomes: list[str]) -> Card:
    """Save a card, with consent, whose charges will have these outcomes in turn."""
    consent = account.add(
        Consent(
            source=Consent.Source.SANDBOX,
            given_at=account.now,
            wording="Test card",
            rates=[ANY_RATES],
            covers_one_offs=True,
        )
    )
    return cards.save(account, gateway.NAME, gateway.issue_card(outcomes), consent)
