"""The subscriber file's headers and keywords."""

from django.utils.translation import get_language

from backfills.tables.cells import Keywords
from backfills.tables.headers import Column

CURRENCY = Column("currency", ("Валюта", "Код валюты", "currency_code"), hints=("ccy", "cur", "curr"))

COLUMNS = (
    Column("customer_id", ("Код клиента", "ID клиента", "client_id"), required=True, hints=("id", "код")),
    Column("name", ("Название", "Наименование", "customer_name"), required=True, hints=("имя", "фио")),
    Column("email", ("Почта", "Эл. почта", "Электронная почта"), required=True, hints=("mail",)),
    Column("plan", ("Тариф", "Тарифный план"), required=True, hints=("product", "продукт")),
    Column(
        "paid_until",
        ("Оплачено до", "Оплачен до"),
        required=True,
        hints=("renews", "renewal", "next", "продление", "продления"),
    ),
    Column("collection", ("Способ оплаты",), hints=("method", "способ", "оплата")),
    Column("kind", ("Тип", "Тип клиента"), hints=("type",)),
    Column("inn", ("ИНН",), hints=("tin",)),
    Column("kpp", ("КПП",)),
    Column("address", ("Адрес", "Юридический адрес", "Юр. адрес")),
    Column("contract", ("Договор",)),
    Column("manager", ("Менеджер",), hints=("ответственный",)),
    Column("status", ("Статус",), hints=("state", "состояние", "active", "активен")),
    Column(
        "cancel_on",
        ("Отмена с",),
        hints=("cancel", "cancelled", "canceled", "cancellation", "отмена", "отмены", "отменена", "отменен"),
    ),
    Column(
        "trial_ends",
        ("Конец пробного", "Конец пробного периода"),
        hints=("trial", "пробный", "триал"),
        never=("start", "started", "начало", "начала"),
    ),
    Column("credit", ("Баланс",), hints=("balance", "остаток", "аванс"), is_amount=True),
    Column("price", ("Цена",), hints=("amount", "cost", "стоимость", "сумма"), is_amount=True),
    CURRENCY,
    Column("quantity", ("Количество", "Кол-во", "qty"), hints=("seats", "мест", "места")),
    Column(
        "add_ons",
        ("Опции", "Доп. опции", "Дополнительные опции", "Дополнения", "Допы", "Опция", "add_on"),
        hints=("addon", "extras", "опций"),
    ),
    Column(
        "discount_percent",
        ("Скидка, %", "Процент скидки", "Скидка в процентах", "Скидка, процент", "discount"),
    ),
    Column(
        "discount_periods",
        ("Периодов скидки", "Периоды скидки", "Срок скидки", "Скидка, периодов", "Периодов со скидкой"),
    ),
    Column("paused_until", ("Пауза до", "На паузе до"), hints=("pause", "paused", "пауза", "паузы")),
    Column("anchor_day", ("День списания",), hints=("anchor",)),
    Column("gateway", ("Шлюз",)),
    Column("card_token", ("Токен", "Токен карты"), hints=("token",)),
    Column("gateway_customer", ("Клиент в шлюзе",)),
    Column("card_last4", ("Последние 4 цифры", "Последние цифры карты", "Последние 4 цифры карты", "last4")),
    Column("card_expires", ("Срок карты", "Срок действия карты", "Карта действует до", "card_expiry")),
    Column("consent_date", ("Дата согласия",), hints=("consent", "согласие")),
)

COLLECTIONS = Keywords(
    {
        "card": "карта, картой, банковская карта, bank card",
        "link": "ссылка, по ссылке",
        "transfer": "счёт, по счёту, перевод, безнал, bank transfer",
        "postpaid": "постоплата",
    }
)
KINDS = Keywords(
    {
        "person": "individual, физлицо, физическое лицо, ФЛ, частное лицо",
        "company": "business, юрлицо, юридическое лицо, ЮЛ, компания, организация, ИП",
        "government": "госзаказчик, госучреждение, госорган, бюджет, гос",
    }
)
# The first of each one's spellings is shown to Russian readers.
STATUSES = Keywords(
    {
        "active": "активна, активен, активная, активный, действует",
        "trialing": "пробная, пробный, пробный период, trial",
        "past_due": "просрочена, просрочен, просрочка, overdue",
        "cancelling": "отменяется, canceling",
        "suspended": "приостановлена, приостановлен, заблокирована, заблокирован",
        "paused": "на паузе, пауза, on pause",
        "cancelled": "отменена, отменён, canceled",
    }
)


_RUSSIAN_TITLES = {column.name: column.aliases[0] for column in COLUMNS}


def title(name: str) -> str:
    """A column as its reader would head it."""
    return f"«{_RUSSIAN_TITLES.get(name, name)}»" if _in_russian() else name


def status_word(status: str) -> str:
    return STATUSES.first_spelling(status) if _in_russian() else status


def _in_russian() -> bool:
    return (get_language() or "").startswith("ru")
