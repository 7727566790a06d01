from backoffice.contents import Contents
from backoffice.sections.subscriptions import lifecycle, plans, price_moves, subscriptions, terms

CONTENTS = Contents(
    screens=[plans.Plans, subscriptions.Subscriptions],
    panels=[subscriptions.of_customer, subscriptions.waiting_changes, subscriptions.periods],
    actions=[
        lifecycle.subscribe,
        lifecycle.cancel,
        lifecycle.cancel_now,
        lifecycle.resume,
        lifecycle.invoice_to_return,
        plans.save,
        price_moves.move,
        terms.change_plan,
        terms.undo_change,
        terms.set_collection,
        terms.set_price,
        terms.give_discount,
        terms.give_free_days,
    ],
)
