"""The entry point of `python -m leafsim`."""

from leafsim.cli import main

raise SystemExit(main())
