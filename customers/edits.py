"""The timeline's line for a change of details, which both the API and the admin write."""

from django.utils.translation import gettext_lazy as _

from core.phrases import phrase

EDITED = phrase(
    "customer.edited", _("Details changed: %(fields)s."), _("The customer's details were changed.")
)
