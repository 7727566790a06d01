"""The fixed words of the forms. They follow the buyer's language, never the language of whoever asks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wording:
    invoice: str
    credit_note: str
    dated: str  # a document's name, number and date
    seller: str
    buyer: str
    inn: str
    kpp: str
    contract_label: str
    contract: str
    columns: tuple[str, str, str, str, str, str, str]
    unit: str
    period: str
    exempt_line: str
    exempt_total: str
    subtotal: str
    included_vat: str
    total: str
    paid: str
    balance: str
    pay_by: str
    was_due: str
    paid_in_full: str
    written_off: str
    closed_unpaid: str
    void: str
    void_notice: str
    purpose: str
    scan: str
    corrects: str
    reason: str
    credited: str


WORDING = {
    "ru": Wording(
        invoice="Счёт на оплату",
        credit_note="Корректировка",
        dated="{name} № {number} от {date}",
        seller="Поставщик (Исполнитель)",
        buyer="Покупатель (Заказчик)",
        inn="ИНН",
        kpp="КПП",
        contract_label="Основание",
        contract="Договор № {}",
        columns=("№", "Товары (работы, услуги)", "Кол-во", "Ед.", "Цена", "НДС", "Сумма"),
        unit="шт.",
        period="Период: с {} по {}",
        exempt_line="Без НДС",
        exempt_total="Без налога (НДС)",
        subtotal="Итого",
        included_vat="В том числе НДС {}%",
        total="Всего к оплате",
        paid="Уже оплачено",
        balance="Осталось оплатить",
        pay_by="Оплатить не позднее {}",
        was_due="Оплатить по получении: счёт заменяет прежний, срок оплаты которого истёк {}",
        paid_in_full="Счёт оплачен полностью.",
        written_off="Списано",
        closed_unpaid="Задолженность списана; счёт оплате не подлежит.",
        void="АННУЛИРОВАН",
        void_notice="Счёт аннулирован и оплате не подлежит.",
        purpose="Назначение платежа",
        scan="Оплата в приложении банка",
        corrects="К документу",
        reason="Причина",
        credited="Всего к уменьшению",
    ),
    "en": Wording(
        invoice="Invoice",
        credit_note="Credit note",
        dated="{name} No. {number} of {date}",
        seller="From",
        buyer="Bill to",
        inn="Tax ID (INN)",
        kpp="KPP",
        contract_label="Contract",
        contract="No. {}",
        columns=("#", "Description", "Qty", "Unit", "Price", "VAT", "Amount"),
        unit="",
        period="Period: {} to {}",
        exempt_line="No VAT",
        exempt_total="No VAT",
        subtotal="Total",
        included_vat="Including VAT at {}%",
        total="Amount due",
        paid="Already paid",
        balance="Balance due",
        pay_by="Please pay by {}",
        was_due="Please pay on receipt: this invoice replaces one that was due on {}",
        paid_in_full="This invoice is paid in full.",
        written_off="Written off",
        closed_unpaid="The balance was written off. Do not pay this invoice.",
        void="VOID",
        void_notice="This invoice is void. Do not pay it.",
        purpose="Payment reference",
        scan="Scan with a Russian banking app",
        corrects="Corrects",
        reason="Reason",
        credited="Total credited",
    ),
}
