"""A free-form document of titled tables, such as the evidence for a dispute."""

from invoices.pdf.content import Dossier, Section
from invoices.pdf.figures import long_date
from invoices.pdf.typesetting import typeset

# In characters. A column gets a share of the page by its longest cell, within these bounds.
_NARROWEST, _WIDEST = 8, 48


def dossier_pdf(dossier: Dossier) -> bytes:
    """Short rows are filled with empty cells. A section with no rows prints its title and text alone."""
    data = {
        "language": dossier.language,
        "title": dossier.title,
        "subtitle": dossier.subtitle,
        "date": long_date(dossier.issue_date, dossier.language),
        "sections": [_section(section) for section in dossier.sections],
    }
    return typeset("dossier", data, issue_date=dossier.issue_date)


def _section(section: Section) -> dict[str, object]:
    count = max(map(len, [section.columns, *section.rows]))
    header, *rows = ([*row, *[""] * (count - len(row))] for row in [section.columns, *section.rows])
    longest = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return {
        "title": section.title,
        "text": section.text,
        "header": header if section.columns else None,
        "rows": rows if count else [],
        "widths": [min(max(length + 4, _NARROWEST), _WIDEST) for length in longest],
    }
