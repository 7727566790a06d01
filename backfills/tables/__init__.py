"""Tables as people save them: CSV or XLSX rows under known headers, and the values in their cells."""
