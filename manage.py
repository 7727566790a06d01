#!/usr/bin/env python3
from billing_project.cli import main

if __name__ == "__main__":
    main()
