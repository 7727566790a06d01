MODULES = ["desk", "tasks"]
