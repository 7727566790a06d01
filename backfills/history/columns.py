"""The headers and keywords of the two history files."""

from backfills.subscriber_import.columns import CURRENCY
from backfills.tables.cells import Keywords
from backfills.tables.headers import Column
from core import money

INVOICE_COLUMNS = (
    Column("number", ("Номер", "Номер счёта", "№ счёта", "Счёт", "invoice", "invoice_number"), required=True),
    Column(
        "customer_id", ("Код клиента", "ID клиента", "client_id"), required=True, hints=("клиент", "customer")
    ),
    Column("issue_date", ("Дата", "Дата счёта", "Дата выставления", "date", "invoice_date"), required=True),
    Column("total", ("Сумма", "Сумма с НДС", "Сумма счёта", "amount"), required=True, is_amount=True),
    Column("status", ("Статус", "Состояние"), required=True),
    Column("due_date", ("Срок оплаты", "Оплатить до"), hints=("due", "срок")),
    Column(
        "paid",
        ("Оплачено", "Сумма оплаты", "amount_paid"),
        hints=("balance", "остаток", "долг"),
        is_amount=True,
    ),
    Column("paid_on", ("Дата оплаты", "payment_date", "paid_date", "paid_at")),
    Column("vat", ("Ставка НДС", "НДС", "vat_rate"), hints=("tax",)),
    Column("vat_amount", ("Сумма НДС", "В т.ч. НДС", "В том числе НДС"), is_amount=True),
    Column("description", ("Описание", "Услуга", "Наименование услуги")),
    Column("plan", ("Тариф", "Тарифный план")),
    Column("period_start", ("Период с", "Начало периода"), hints=("period", "период")),
    Column("period_end", ("Период по", "Конец периода")),
    CURRENCY,
)

PAYMENT_COLUMNS = (
    Column("invoice", ("Номер счёта", "№ счёта", "Счёт", "invoice_number"), required=True),
    Column("date", ("Дата", "Дата оплаты", "Дата платежа", "payment_date", "paid_on"), required=True),
    Column("amount", ("Сумма", "Сумма оплаты", "Сумма платежа"), required=True, is_amount=True),
    Column("reference", ("Документ", "Основание", "Номер платежа", "Платёжное поручение")),
    Column(
        "gateway_payment_id",
        ("Платёж в шлюзе", "ID платежа в шлюзе", "Код платежа в шлюзе", "Идентификатор платежа в шлюзе"),
    ),
    Column("gateway", ("Шлюз",)),
    Column("fee", ("Комиссия",), is_amount=True),
    CURRENCY,
)

STATUSES = Keywords(
    {
        "paid": "оплачен, оплачено, оплачен полностью",
        "open": "unpaid, overdue, past_due, не оплачен, не оплачено, выставлен, открыт, просрочен, ожидает оплаты",
        "partly_paid": "partially paid, частично оплачен, оплачен частично",
        "void": "voided, cancelled, canceled, аннулирован, отменён",
    }
)
# 20% was the standard rate until 2026.
VAT_RATES = money.STATED_VAT_RATES
NO_VAT = ("none", "no VAT", "exempt", "без НДС", "не облагается", "нет")
