from backoffice.contents import Contents
from backoffice.sections.subscriptions import (
    add_ons,
    discounts,
    lifecycle,
    pauses,
    subscriptions,
    terms,
    usage,
)

CONTENTS = Contents(
    screens=[subscriptions.Subscriptions],
    panels=[
        subscriptions.of_customer,
        subscriptions.waiting_changes,
        subscriptions.periods,
        add_ons.held,
        discounts.running,
        pauses.planned,
        usage.so_far,
        usage.past_periods,
    ],
    actions=[
        lifecycle.subscribe,
        lifecycle.cancel,
        lifecycle.cancel_now,
        lifecycle.resume,
        lifecycle.invoice_to_return,
        terms.change_plan,
        terms.undo_change,
        terms.set_collection,
        terms.set_price,
        terms.give_free_days,
        add_ons.set_quantity,
        discounts.give,
        discounts.use_promo_code,
        discounts.end,
        pauses.pause,
        pauses.resume,
        usage.set_cap,
        usage.lift_cap,
    ],
)
