"""Keeping money that is no customer's payment out of the review queue."""

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice.forms import StaffForm
from backoffice.roles import Ability
from backoffice.sections.bank.review import is_waiting
from backoffice.staff_actions import Action, Call
from payments.bank import review
from payments.models.bank import BankTransfer, IgnoreRule

_EFFECT = _("A transfer that fits every filled field skips the queue, now and in later statements.")


class RuleForm(StaffForm):
    payer_inn = forms.CharField(label=_("payer's INN"), max_length=20, required=False)
    payer_account = forms.CharField(label=_("payer's account"), max_length=40, required=False)
    words = forms.CharField(label=_("words in the purpose"), max_length=210, required=False)

    def prepare(self) -> None:
        if self.target:
            self.initial = {"payer_inn": self.target.payer_inn, "payer_account": self.target.payer_account}


@Action(
    "add-ignore-rule",
    _("Add a rule"),
    Ability.KEEP_BOOKS,
    above=IgnoreRule,
    form=RuleForm,
    explanation=_EFFECT,
)
@Action(
    "ignore-by-rule",
    _("Always ignore such transfers"),
    Ability.KEEP_BOOKS,
    on=BankTransfer,
    form=RuleForm,
    offered=is_waiting,
    explanation=_EFFECT,
    order=60,
)
def ignore_by_rule(call: Call) -> str:
    count = review.ignore_by_rule(**call.data, now=call.now, actor=call.actor)
    return gettext("The rule is saved. Transfers taken off the queue: %(count)s.") % {"count": count}


@Action(
    "remove-ignore-rule",
    _("Remove"),
    Ability.KEEP_BOOKS,
    on=IgnoreRule,
    explanation=_("Transfers that it has already ignored stay ignored."),
    in_rows=True,
    dangerous=True,
)
def remove_rule(call: Call) -> None:
    IgnoreRule.objects.filter(pk=call.target.pk).delete()
