from core import clock
from dunning import policies
from dunning.models import PolicyVersion


def draft(code, **changes):
    latest = PolicyVersion.objects.filter(policy__code=code).latest("number")
    return PolicyVersion(
        policy=latest.policy, **{name: getattr(latest, name) for name in policies.RULES} | changes
    )


def publish(code, *, move=False, **changes):
    return policies.publish_version(draft(code, **changes), now=clock.now(), actor="test", move_cases=move)
