from reports.shapes import Report
from reports.tables import accounting, leaving, mrr, promo_codes, receivables, recovery, revenue

REPORTS: dict[str, Report] = {
    module.REPORT.slug: module.REPORT
    for module in (revenue, mrr, receivables, recovery, leaving, promo_codes, accounting)
}
