from billing import cancellation, changes
from subscriptions.models import Plan


def test_moving_to_another_plan_does_not_give_the_trial_back(story):
    for code in ("tried", "untried"):
        story.plan(code, 1000, trial_days=14)
    anna = story.subscriber("link", plan="tried", paid_until=None)
    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    anna.do(cancellation.cancel)
    story.run_to("02-15")
    assert anna.status == "cancelled"
    assert anna.subscribe("tried", "link").status == "pending"
    assert anna.subscribe("untried", "link").status == "trialing"
