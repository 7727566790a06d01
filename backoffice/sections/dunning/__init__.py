MODULES = ["assignments", "calendar", "holds", "policies", "policy_editor", "policy_preview", "wording"]
