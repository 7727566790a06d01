from reports.tables import accounting, leaving, mrr, receivables, recovery, revenue

REPORTS = {
    module.REPORT.slug: module.REPORT for module in (revenue, mrr, receivables, recovery, leaving, accounting)
}
