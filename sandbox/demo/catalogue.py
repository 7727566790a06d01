"""What the demo's seller sells. Days count from today; prices are roubles."""

from datetime import date, timedelta
from typing import Any

from subscriptions.models import Meter, Plan, PromoCode

GROUP = "projects"
# Selling by usage is recent, which spares a year of steps the search for it.
PLATFORM_OPENS = -45


def stock(today: date) -> None:
    _plan("free", "Бесплатный", 0, group=GROUP, features=["projects"])
    _plan("start", "Старт", 490, group=GROUP, can_pause=True, features=["projects", "export"])
    pro = {"group": GROUP, "features": ["projects", "export", "api"]}
    monthly = _plan("pro", "Про", 1490, trial_days=14, can_pause=True, **pro)
    _plan("pro-year", "Про на год", 14900, interval="year", **pro)
    _plan("business", "Бизнес", 4900, group=GROUP, features=["projects", "export", "api", "sso"])
    _plan("disk", "Диск 100 ГБ", 290, kind=Plan.Kind.ADD_ON)
    _plan("support", "Срочная поддержка", 990, kind=Plan.Kind.ADD_ON, features=["priority-support"])
    PromoCode.objects.create(code="WELCOME20", percent=20, periods=3, new_customers_only=True)
    partner = PromoCode.objects.create(code="PARTNER", amount=300_00, currency="RUB", max_uses=50)
    partner.plans.add(monthly)
    PromoCode.objects.create(code="WEBINAR", percent=50, periods=1, expires_on=today - timedelta(days=20))


def open_platform() -> None:
    Meter.objects.create(code="requests", name="Запросы к API", unit="шт.")
    Meter.objects.create(code="storage", name="Хранилище", unit="ГБ", aggregation=Meter.Aggregation.MAX)
    by_volume = [{"up_to": "500000", "unit_price": "0.02"}, {"up_to": None, "unit_price": "0.008"}]
    usage = [
        {"meter": "requests", "included": "100000", "tiers": by_volume},
        {"meter": "storage", "included": "50", "tiers": [{"up_to": None, "unit_price": "4.00"}]},
    ]
    _plan("platform", "Платформа", 2900, usage=usage, features=["api"])


def _plan(code: str, name: str, price: int, **terms: Any) -> Plan:
    return Plan.objects.create(code=code, name=name, price=price * 100, vat="22", **terms)
