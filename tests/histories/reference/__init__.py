"""What each day of a subscription and each unit of usage should cost, and whether there should be access.

It follows docs/reference/rules.md and selling.md, and imports nothing from the product. It is told what people asked
for, and outside facts: that an invoice was issued, paid or reopened, that a letter went out, that the status changed.
It is never told what an invoice charges or for which days. Amounts are kopecks, and a day's share of a period is not
rounded.
"""

from .customer import Code, Customer
from .subscription import Subscription
from .terms import Discount, Plan
from .usage import Meter, Tariff

__all__ = ["Code", "Customer", "Discount", "Meter", "Plan", "Subscription", "Tariff"]
