"""The letters that dunning sends."""

from django.utils.translation import gettext_lazy as _

from notifications.outbox import letter_kind

UPCOMING = letter_kind("upcoming", _("reminder before the due date"))
INVOICE = letter_kind("invoice", _("invoice"))
OVERDUE = letter_kind("overdue", _("overdue notice"))
FINAL_WARNING = letter_kind("final_warning", _("final warning"))
SUSPENDED = letter_kind("suspended", _("suspension notice"))
RETENTION_WARNING = letter_kind("retention_warning", _("notice before cancellation"))
TRIAL_ENDING = letter_kind("trial_ending", _("trial is ending"))
TRIAL_ENDED = letter_kind("trial_ended", _("trial has ended"))
CARD_EXPIRING = letter_kind("card_expiring", _("card is about to expire"))
