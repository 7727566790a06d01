"""The sandbox gateway behind the controls of `FakeGateway`, as far as the contract suite uses them."""

from types import SimpleNamespace
from unittest.mock import patch

from sandbox import gateway, refunds
from sandbox.models import TestCard, TestCharge, TestPage, TestRefund


class SandboxHarness:
    adapter, currency = "sandbox.gateway.SandboxGateway", "RUB"
    decline_codes = {str(decline): str(decline) for decline in gateway.DECLINES}

    sbp_decline_codes = {}
    saves_accounts = False

    def __init__(self, clock):
        self._clock = patch("sandbox.clock.read", clock)
        self._script = []

    def __enter__(self):
        self._clock.start()
        return self

    def __exit__(self, *error):
        self._clock.stop()

    def options(self):
        return {}

    def save_card(self):
        card = gateway.issue_card([*self._script, "ok"])
        self._script = []
        return SimpleNamespace(token=card.token, customer="")

    def decline_next(self, reason="insufficient_funds"):
        self._play_next(reason)

    def fail_next(self, fault, on="charge"):
        if on == "refund":
            TestCharge.objects.update(refund_outcomes=[fault])
        else:
            self._play_next(fault)

    def go_down(self):
        TestCard.objects.update(outcomes=["gateway_down"])

    def come_up(self):
        TestCard.objects.update(outcomes=["ok"])

    def pay_page(self, url, *, token=True):
        page = TestPage.objects.get(token=url.rpartition("/")[2])
        outcome = self._script.pop() if self._script else "ok"
        return gateway.complete_page(page.token, outcome, gives_token=token).outcome != page.outcome

    def refund_in_cabinet(self, payment_id, amount):
        refunds.refund_in_cabinet(payment_id, amount)

    @property
    def payments(self):
        return TestCharge.objects.in_bulk()

    def charges(self):
        return [
            SimpleNamespace(id=str(c.id), key=str(c.order_key), amount=c.amount, description=c.description)
            for c in TestCharge.objects.filter(decline="")
        ]

    def holds(self):
        """It verifies a card without holding anything."""
        return []

    def refunded(self, payment_id):
        return sum(each.amount for each in TestRefund.objects.filter(charge=payment_id, state="succeeded"))

    def card_face(self, token):
        return ("", None, None) if self.saves_accounts else (f"{int(token[-6:], 16) % 10_000:04}", 2031, 12)

    def _play_next(self, outcome):
        """Whichever card is charged next, issued already or not."""
        self._script = [outcome]
        TestCard.objects.update(outcomes=[outcome, "ok"], used=0)
