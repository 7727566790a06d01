"""For monitors. Neither view needs a key, Celery or Redis, and neither says anything private."""

import logging
from http import HTTPStatus

from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from core import clock
from dunning.watchdog import findings

logger = logging.getLogger(__name__)


@require_safe
@never_cache
def live(request: HttpRequest) -> JsonResponse:
    """The web process answers. It does not touch the database."""
    return JsonResponse({"live": True})


@require_safe
@never_cache
def watchdog(request: HttpRequest) -> JsonResponse:
    try:
        failing = [finding.name for finding in findings(clock.now())]
    except DatabaseError:
        logger.exception("The watchdog cannot read the database")
        failing = ["database"]
    status = HTTPStatus.SERVICE_UNAVAILABLE if failing else HTTPStatus.OK
    return JsonResponse({"failing": failing}, status=status)
