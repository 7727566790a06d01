from backoffice.contents import Contents
from backoffice.sections.reports import dashboard, month_end, reports

CONTENTS = Contents(
    pages=[
        dashboard.dashboard_page,
        reports.report_page,
        reports.rows_page,
        month_end.page,
        month_end.one_c_file,
        month_end.upd_archive,
    ],
    actions=[month_end.fill_in_details, month_end.close_month],
)
