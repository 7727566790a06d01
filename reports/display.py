"""A cell as a person reads it on a page or in a chart."""

from babel.dates import format_date
from babel.numbers import format_decimal
from django.utils.translation import get_language, gettext

from core import money
from reports import months
from reports.shapes import Cell, Column, Row


def text(column: Column, row: Row) -> str:
    """Amounts come without their currency, which a page names once."""
    value, language = row[column.key], get_language()[:2]
    if value is None:
        return "—"
    match column.cell:
        case Cell.MONEY:
            return format_decimal(money.to_decimal(value), "#,##0.00", locale=language)
        case Cell.COUNT:
            return format_decimal(value, locale=language)
        case Cell.PERCENT:
            return format_decimal(value, "0.0", locale=language) + "%"
        case Cell.DATE:
            return format_date(value, "d MMM y", locale=language)
        case Cell.MONTH:
            return months.show(value, "LLL y")
        case Cell.FLAG:
            return gettext("Yes") if value else gettext("No")
        case Cell.TERM:
            return str(value.label)
    return str(value)
