from backoffice.contents import Contents
from backoffice.sections.today import desk, tasks

CONTENTS = Contents(
    screens=[tasks.Tasks],
    pages=[desk.export],
    panels=[desk.bank, desk.overdue, desk.transfers, desk.broken_promises, desk.tasks, tasks.of_customer],
    actions=[tasks.close],
)
