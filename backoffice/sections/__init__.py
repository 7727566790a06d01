"""The admin's sections. Each package lists what it adds in `CONTENTS`, and `backoffice/site.py` lists them."""
