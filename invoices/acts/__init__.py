"""Acts of services: what is due, what each should say, and its PDF and УПД. They are always in Russian."""
