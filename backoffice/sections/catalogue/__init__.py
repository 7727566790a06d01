from backoffice.contents import Contents
from backoffice.sections.catalogue import meters, plans, price_moves, promo_codes, usage_rates

CONTENTS = Contents(
    screens=[plans.Plans, meters.Meters, promo_codes.PromoCodes],
    panels=[usage_rates.of_plan, usage_rates.of_meter, promo_codes.uses],
    actions=[
        plans.save,
        price_moves.move,
        usage_rates.set_rates,
        usage_rates.remove_rates,
        meters.save,
        meters.remove,
        promo_codes.save,
        promo_codes.end,
        promo_codes.remove,
    ],
)
