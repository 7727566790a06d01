import pytest

from core import clock, home
from core.models import Controls
from core.refusals import Refusal
from dunning import tick
from notifications.models import Endpoint, Webhook
from payments import pages
from tests.story import everything_stored


def test_a_copy_leaves_alone_the_charges_letters_and_webhooks_that_were_queued(story, settings, mailoutbox):
    Endpoint.objects.create(url="http://127.0.0.1:9/")
    anna, boris = (
        story.subscriber("card", card=["ok"], paid_until="02-01"),
        story.subscriber("link", paid_until="02-01"),
    )
    tick.work_on_customers()
    tick.feed.place_events()
    Controls.objects.update(home="another server")
    settings.SANDBOX, before = False, everything_stored()

    tick.run()
    with pytest.raises(Refusal):
        pages.open_page(boris.id, now=clock.now(), return_url="/", invoice_id=boris.invoices[0].id)
    assert (everything_stored(), Webhook.objects.exists(), mailoutbox) == (before, True, [])

    home.claim()
    tick.run(messages=False)
    assert anna.charges == ["02-01 ok"]
