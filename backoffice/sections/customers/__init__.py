MODULES = ["customer_details", "customers", "letters", "personal_data", "timeline"]
