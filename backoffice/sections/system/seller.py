import base64

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation
from backoffice.forms import StaffModelForm
from backoffice.panels import Panel
from backoffice.remedies import remedy
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.staff_actions import Action, Call, buttons
from customers.models import BankAccount, Seller
from dunning import seller_gaps
from invoices.acts import due

MAX_LOGO_KB = 300
MAX_LOGO_SIDE = 2000
_DETAILS = ["name", "inn", "kpp", "address", "email", "director", "accountant", "edo_id"]
_KNOWN_BY = "transfers_known_by"
_ONE_OFFS = "asks_consent_to_one_offs"
_KNOWN_BY_HELP = _(
    "With statements, overdue letters and suspensions wait for the last working day's statement. "
    "By hand, confirm each transfer on the day it arrives: nothing waits, unless you import a statement."
)
_LOGO_LIMITS = _("A PNG or JPEG picture of up to 300 KB and 2000 pixels a side.")
_ISSUED_STAY = _("Invoices already issued keep the details they were issued with.")


@navigation.page("seller/", "seller", needs=Ability.VIEW)
def seller_page(request: HttpRequest) -> HttpResponse:
    seller = Seller.load()
    facts = [(SellerForm.base_fields[name].label, getattr(seller, name)) for name in _DETAILS]
    unsaid = display.badge(_("Not chosen: transfers are not chased"), "warning")
    known_by = unsaid if seller_gaps.transfers_unseen() else seller.get_transfers_known_by_display()
    facts.append((SellerForm.base_fields[_KNOWN_BY].label, known_by))
    facts.append((SellerForm.base_fields[_ONE_OFFS].label, seller.asks_consent_to_one_offs))
    facts.append((SellerForm.base_fields["acts_by"].label, seller.get_acts_by_display()))
    facts.append((SellerForm.base_fields["mails_acts"].label, seller.mails_acts))
    if seller.logo:
        # Browsers tell PNG from JPEG by content.
        picture = base64.b64encode(seller.logo).decode()
        facts.append(
            (_("logo"), format_html('<img class="logo" alt="" src="data:image/png;base64,{}">', picture))
        )
    accounts = listing(request, BankAccount, lambda rows: rows)
    return navigation.render(
        request,
        gettext("seller").capitalize(),
        buttons=buttons(request, "edit-seller", "add-bank-account"),
        panels=[
            Panel(facts=facts),
            accounts or Panel(note=_("Invoices paid by transfer need a bank account.")),
        ],
    )


class BankAccounts(Screen):
    model = BankAccount
    starts_at = "seller"
    when_empty = _("Invoices to be paid by transfer need your bank account.")
    columns = ["number", "bank", "bik", "corr_account"]
    ordering = ["pk"]


class EditsTheSeller(StaffModelForm):
    def prepare(self) -> None:
        self.instance = Seller.load()
        self.initial = forms.model_to_dict(self.instance, self._meta.fields)


class SellerForm(EditsTheSeller):
    picture = forms.FileField(label=_("logo"), required=False, help_text=_LOGO_LIMITS)
    remove_picture = forms.BooleanField(label=_("Remove the logo"), required=False)

    class Meta:
        model = Seller
        fields = [*_DETAILS, _KNOWN_BY, _ONE_OFFS, "acts_by", "mails_acts"]
        help_texts = {_KNOWN_BY: _KNOWN_BY_HELP}

    def clean_picture(self) -> bytes:
        # Loaded only for an upload, to keep it out of every web process's memory.
        from PIL import Image

        if not (upload := self.cleaned_data["picture"]):
            return b""
        if upload.size > MAX_LOGO_KB * 1024:
            raise forms.ValidationError(_LOGO_LIMITS)
        try:
            with Image.open(upload, formats=["PNG", "JPEG"]) as picture:
                if max(picture.size) > MAX_LOGO_SIDE:
                    raise forms.ValidationError(_LOGO_LIMITS)
                # A damaged picture would stop every invoice from being drawn.
                picture.load()
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise forms.ValidationError(_LOGO_LIMITS) from error
        return b"".join(upload.chunks())


class BankAccountForm(StaffModelForm):
    class Meta:
        model = BankAccount
        fields = ["number", "bank", "bik", "corr_account"]


@Action("edit-seller", _("Edit"), Ability.KEEP_BOOKS, form=SellerForm, explanation=_ISSUED_STAY)
def edit(call: Call) -> None:
    if call.data["picture"] or call.data["remove_picture"]:
        call.form.instance.logo = call.data["picture"]
    call.form.save()
    if "acts_by" in call.form.changed_data:
        due.look_at_everyone(call.now.date())


class FirstDetailsForm(EditsTheSeller):
    class Meta:
        model = Seller
        fields = ["name", "inn", "kpp", "address", "email", "director"]


class TransfersForm(EditsTheSeller):
    transfers_known_by = forms.ChoiceField(
        label=_("how transfers become known"),
        choices=Seller.TransfersKnownBy,
        widget=forms.RadioSelect,
        help_text=_KNOWN_BY_HELP,
    )

    class Meta:
        model = Seller
        fields = [_KNOWN_BY]


@Action(
    "name-seller",
    _("Your company's details"),
    Ability.KEEP_BOOKS,
    form=FirstDetailsForm,
    explanation=_("As they should stand on invoices. The logo and the rest can wait: they are in Settings."),
)
@Action(
    "choose-transfers",
    _("How transfers become known"),
    Ability.KEEP_BOOKS,
    form=TransfersForm,
    offered=lambda nothing: Seller.objects.exists(),
)
def save_part(call: Call) -> None:
    call.form.save()


@Action(
    "add-bank-account",
    _("Add a bank account"),
    Ability.KEEP_BOOKS,
    form=BankAccountForm,
    offered=lambda nothing: Seller.objects.exists(),
    explanation=_("The first account in the list is printed on invoices."),
)
@Action(
    "edit-bank-account",
    _("Edit"),
    Ability.KEEP_BOOKS,
    on=BankAccount,
    form=BankAccountForm,
    explanation=_ISSUED_STAY,
    in_rows=True,
)
def save_account(call: Call) -> None:
    call.form.instance.seller = Seller.load()
    call.form.save()


@Action("remove-bank-account", _("Remove"), Ability.KEEP_BOOKS, on=BankAccount, in_rows=True, dangerous=True)
def remove_account(call: Call) -> None:
    BankAccount.objects.filter(pk=call.target.pk).delete()


REMEDIES = [
    remedy(seller_gaps.NO_DETAILS, "edit-seller"),
    remedy(seller_gaps.NO_ACCOUNT, "add-bank-account"),
    remedy(seller_gaps.TRANSFERS_UNSEEN, "edit-seller"),
]
