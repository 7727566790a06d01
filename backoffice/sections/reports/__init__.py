from backoffice.contents import Contents
from backoffice.sections.reports import dashboard, reports

CONTENTS = Contents(
    pages=[dashboard.dashboard_page, reports.report_page, reports.rows_page],
    actions=[reports.close_month],
    links=[*reports.LINKS],
)
