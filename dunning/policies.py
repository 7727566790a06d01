"""Which policy applies, and changing that."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db import transaction
from django.db.models import Max, Q
from django.utils.translation import gettext_lazy as _

from core import compiled
from core.ids import new_id
from core.phrases import phrase
from core.refusals import Refusal
from customers import locking
from customers.batch import Account
from customers.models import Customer
from dunning.models import Policy, PolicyAssignment, PolicyVersion
from subscriptions.models import Collection, Subscription

ASSIGNED = phrase("policy.assigned", _("Dunning policy set to “%(policy)s”."))

# The fields of a version that staff edit.
RULES = [
    field.name
    for field in PolicyVersion._meta.fields
    if field.editable and field.name not in ("id", "policy")
]


class UnknownPolicy(Refusal):
    code = "unknown_policy"
    message = _("There is no such policy.")


class EditedMeanwhile(Refusal):
    code = "policy_edited_meanwhile"
    message = _("Somebody saved another version while you were editing. Check the preview and save again.")


@dataclass(frozen=True)
class Catalogue:
    versions: dict[UUID, PolicyVersion]
    latest: dict[UUID, PolicyVersion]  # by policy
    general: dict[UUID | str, UUID]  # the policy of each plan and each default

    @cached_property
    def moving(self) -> dict[UUID, PolicyVersion]:
        """By policy, the latest version that takes over running cases."""
        return {version.policy_id: version for version in self.versions.values() if version.moves_cases}

    def with_draft(self, draft: PolicyVersion) -> "Catalogue":
        """As it would be once `draft` is published."""
        return Catalogue(
            {**self.versions, draft.id: draft}, {**self.latest, draft.policy_id: draft}, self.general
        )


def load_catalogue() -> Catalogue:
    versions = sorted(compiled.select(PolicyVersion, Q()), key=lambda version: version.number)
    general = compiled.select(PolicyAssignment, Q(customer=None))
    return Catalogue(
        versions={version.id: version for version in versions},
        latest={version.policy_id: version for version in versions},
        general={one.plan_id or one.default_for: one.policy_id for one in general},
    )


def version(account: Account, version_id: UUID) -> PolicyVersion:
    return account.batch.shared(load_catalogue).versions[version_id]


def current(account: Account, subscription: Subscription | None) -> PolicyVersion:
    """The version that a new invoice would start with. A one-off invoice is treated as a transfer."""
    catalogue = account.batch.shared(load_catalogue)
    own = {assignment.subscription_id: assignment.policy_id for assignment in account.rows(PolicyAssignment)}
    default = subscription.collection if subscription else Collection.TRANSFER
    if default == Collection.TRANSFER and account.customer.kind == Customer.Kind.GOVERNMENT:
        default = PolicyAssignment.Default.GOVERNMENT
    policy_id = (
        own.get(subscription.id if subscription else None)
        or own.get(None)
        or (subscription and catalogue.general.get(subscription.plan_id))
        or catalogue.general[default]
    )
    return catalogue.latest[policy_id]


def by_code(code: str) -> Policy:
    if policy := Policy.objects.filter(code=code).first():
        return policy
    raise UnknownPolicy


def assign(account: Account, policy: Policy, subscription: Subscription | None = None) -> None:
    """For a subscription, or for the whole customer. Invoices already issued keep the version they have."""
    subscription_id = subscription.id if subscription else None
    existing = next((a for a in account.rows(PolicyAssignment) if a.subscription_id == subscription_id), None)
    (existing or account.add(PolicyAssignment(subscription_id=subscription_id))).policy_id = policy.id
    account.record(ASSIGNED, policy=policy.name)


def publish_version(
    draft: PolicyVersion, *, now: datetime, actor: str, move_cases: bool = False
) -> PolicyVersion:
    """Save an edited copy as its policy's next version. Raises `ValidationError` if it breaks a promise."""
    draft.full_clean(exclude=["id", "number", "created_at", "created_by"], validate_constraints=False)
    with transaction.atomic():
        policy = Policy.objects.select_for_update(no_key=True).get(pk=draft.policy_id)
        draft.id, draft.created_at, draft.created_by = new_id(), now, actor
        draft.number = (policy.versions.aggregate(last=Max("number"))["last"] or 0) + 1
        draft.moves_cases = move_cases
        draft.save(force_insert=True)
        wake_everyone(now)
    return draft


def same_rules(one: PolicyVersion, other: PolicyVersion) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in RULES)


def publish_edit(
    draft: PolicyVersion, *, based_on: int, move_cases: bool, now: datetime, actor: str
) -> PolicyVersion:
    """Publish an edit of version `based_on`. Harmless to repeat; returns the version that has these rules."""
    with transaction.atomic():
        policy = Policy.objects.select_for_update(no_key=True).get(pk=draft.policy_id)
        latest = policy.versions.latest("number")
        if same_rules(draft, latest) and (latest.moves_cases or latest.number == 1 or not move_cases):
            return latest
        if latest.number != based_on:
            raise EditedMeanwhile
        return publish_version(draft, now=now, actor=actor, move_cases=move_cases)


def wake_everyone(now: datetime) -> None:
    """After a change to policies, their assignments or the working-day calendar: any planned day may move."""
    locking.wake(Q(next_action_at__gt=now), now)
