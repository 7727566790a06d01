"""Reading bank statements, in plain Python. An exchange file and the bank's API both give a `Statement`."""
