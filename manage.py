#!/usr/bin/env python
from hitl_project.cli import main

if __name__ == "__main__":
    main()
