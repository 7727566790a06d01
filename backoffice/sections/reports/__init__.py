MODULES = ["dashboard", "report_grids", "reports"]
