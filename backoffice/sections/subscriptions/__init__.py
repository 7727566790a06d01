MODULES = ["lifecycle", "plans", "price_moves", "subscriptions", "terms"]
