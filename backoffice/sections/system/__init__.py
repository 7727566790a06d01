MODULES = ["api_keys", "brakes", "events", "login", "seller", "status", "users", "webhooks"]
