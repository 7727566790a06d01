MODULES = ["booking_form", "ignore_rules", "review", "statements", "transfers"]
