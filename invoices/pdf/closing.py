"""The act of services (акт) and the reconciliation statement (акт сверки). Both exist in Russian only."""

from typing import Any

from invoices.pdf import blocks
from invoices.pdf.content import Act, Reconciliation
from invoices.pdf.figures import currency_label, figure, in_words, short_date, sum_with_currency
from invoices.pdf.typesetting import typeset


def act_pdf(act: Act) -> bytes:
    invoice = act.invoice_number and f"№ {act.invoice_number}"
    if act.invoice_number and act.invoice_date:
        invoice = blocks.titled("", act.invoice_number, act.invoice_date, "ru")
    data: dict[str, Any] = {
        "language": "ru",
        "title": blocks.titled("Акт оказанных услуг", act.number, act.issue_date, "ru"),
        "references": [
            blocks.party_row("Исполнитель", act.seller, "ru"),
            blocks.party_row("Заказчик", act.buyer, "ru"),
            blocks.contract_row(act.contract, "ru"),
            ("Счета" if ", " in act.invoice_number else "Счёт", invoice),
        ],
        "items": blocks.items(act, "ru"),
        "totals": blocks.subtotals(act, "ru"),
        "in_words": blocks.total_in_words(act, "Всего оказано услуг"),
        "statement": "Перечисленные услуги оказаны полностью и в срок. "
        "Заказчик не имеет претензий к их объёму, качеству и срокам.",
        "sides": blocks.both_sides(act.seller, act.buyer, ("Исполнитель", "Заказчик")),
    }
    if act.corrects or act.total < 0:
        change, amount = "уменьшена" if act.total < 0 else "увеличена", abs(act.total)
        data["title"] = blocks.titled("Корректировочный акт", act.number, act.issue_date, "ru")
        data["in_words"] = (
            f"Стоимость услуг {change} на {sum_with_currency(amount, act.currency, 'ru')}",
            in_words(amount, act.currency),
        )
        data["statement"] = "Стороны согласовали изменение стоимости услуг. В таблице указана разница."
    if earlier := act.corrects:
        data["references"].append(("К акту", blocks.titled("", earlier.number, earlier.issue_date, "ru")))
        data["totals"] += [
            ("Стоимость по акту до изменения", figure(earlier.total, "ru")),
            ("Стоимость по акту после изменения", figure(earlier.total + act.total, "ru")),
        ]
    return typeset("act", data, issue_date=act.issue_date)


def reconciliation_pdf(statement: Reconciliation) -> bytes:
    """The seller's half is filled in, by date; the buyer's is left blank for its accountant."""
    first, last = short_date(statement.first_date, "ru"), short_date(statement.last_date, "ru")
    amounts = [entry.amount for entry in statement.entries]
    debit, credit = sum(each for each in amounts if each > 0), -sum(each for each in amounts if each < 0)
    data = {
        "language": "ru",
        "title": f"Акт сверки взаимных расчётов за период с {first} по {last}",
        "references": [
            blocks.party_row("Исполнитель", statement.seller, "ru"),
            blocks.party_row("Заказчик", statement.buyer, "ru"),
            blocks.contract_row(statement.contract, "ru"),
        ],
        "currency": currency_label(statement.currency, "ru"),
        "opening": (f"Сальдо на начало {first}", *_debit_or_credit(statement.opening_debt)),
        "entries": [
            (short_date(entry.entry_date, "ru"), entry.document, *_debit_or_credit(entry.amount))
            for entry in sorted(statement.entries, key=lambda entry: entry.entry_date)
        ],
        "turnover": ("Обороты за период", figure(debit, "ru"), figure(credit, "ru")),
        "closing": (f"Сальдо на конец {last}", *_debit_or_credit(statement.closing_debt)),
        "conclusion": f"По данным Исполнителя на {last} {_who_owes(statement)}.",
        "sides": blocks.both_sides(statement.seller, statement.buyer, ("От Исполнителя", "От Заказчика")),
    }
    return typeset("reconciliation", data, issue_date=statement.last_date)


def _debit_or_credit(amount: int) -> tuple[str, str]:
    return (figure(amount, "ru"), "") if amount >= 0 else ("", figure(-amount, "ru"))


def _who_owes(statement: Reconciliation) -> str:
    debt, currency = statement.closing_debt, statement.currency
    if not debt:
        return "задолженность отсутствует"
    creditor = statement.seller if debt > 0 else statement.buyer
    amount = sum_with_currency(abs(debt), currency, "ru")
    return f"задолженность в пользу {creditor.name} составляет {amount} ({in_words(abs(debt), currency)})"
