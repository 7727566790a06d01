from backoffice.contents import Contents
from backoffice.sections.dunning import assignments, calendar, holds, policies, policy_editor, wording

CONTENTS = Contents(
    screens=[assignments.Assignments, calendar.Corrections, policies.Policies, policies.Versions],
    pages=[policy_editor.edit, policy_editor.show_letters, wording.overview, wording.reword],
    panels=[
        assignments.of_policy,
        assignments.of_plan,
        calendar.on_the_desk,
        policies.calendar,
        policies.current_calendar,
        policies.history,
    ],
    actions=[
        assignments.assign_to_customer,
        assignments.assign_to_subscription,
        assignments.assign_to_plan,
        assignments.change,
        assignments.remove,
        calendar.add,
        calendar.remove,
        holds.extend,
        holds.withdraw,
        holds.open_access,
        holds.let_lapse,
        holds.promise,
        holds.record_call,
        holds.approve,
        policies.copy,
    ],
    remedies=[*holds.REMEDIES],
)
