"""For monitors. Neither view needs a key, Celery or Redis, and neither says anything private."""

import logging
from http import HTTPStatus

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from core import clock, hung_database
from core.database_trouble import deadline
from core.single_flight import Shared
from monitoring.watchdog import findings

logger = logging.getLogger(__name__)

REUSE_SECONDS = 15
WHILE_BUSY_SECONDS = 60
PATIENCE_SECONDS = 30
# For the database to show that it is there, and then for all the checks.
ANSWER_SECONDS, CHECKS_SECONDS = 5, 20


@require_safe
@never_cache
def live(request: HttpRequest) -> JsonResponse:
    """The web process answers. It does not touch the database."""
    return JsonResponse({"live": True})


def _failing() -> list[str]:
    if hung_database.is_hung.is_set():
        return ["database"]
    try:
        with deadline(ANSWER_SECONDS):
            connection.close_if_health_check_failed()
        with deadline(CHECKS_SECONDS):
            return [finding.name for finding in findings(clock.now())]
    except DatabaseError:
        logger.exception("The watchdog cannot read the database")
        return ["database"]


_checks = Shared(_failing, patience=PATIENCE_SECONDS)


@require_safe
@never_cache
def watchdog(request: HttpRequest) -> JsonResponse:
    """Anyone may ask, and the checks take seconds on a large system, so a process runs them once for all."""
    try:
        if settings.SANDBOX:
            # Its clock may have moved a month since the last answer.
            failing = _checks.fresh()
        else:
            failing = _checks.recent(reuse=REUSE_SECONDS, while_busy=WHILE_BUSY_SECONDS)
    except TimeoutError:
        failing = ["database"]
    status = HTTPStatus.SERVICE_UNAVAILABLE if failing else HTTPStatus.OK
    response = JsonResponse({"failing": failing}, status=status)
    # Django would log each 503 as an error, letting a stranger fill the log.
    vars(response)["_has_been_logged"] = True
    return response
