"""Short text that a person types and that is then printed or stored for good, such as a reason."""

from django.utils.functional import Promise
from django.utils.translation import gettext as _

from core.refusals import Refusal


def tidied(typed: str, most: int, refusal: type[Refusal], complaint: str | Promise = "") -> str:
    """On one line, with single spaces. Text that is empty, too long or has control characters raises `refusal`.

    `complaint` replaces the message about a reason, and may name `%(most)s`.
    """
    text = " ".join(typed.split())
    if not (0 < len(text) <= most and text.isprintable()):
        complaint = complaint or _("Give a reason, in plain text of up to %(most)s characters.")
        raise refusal(str(complaint) % {"most": most})
    return text
