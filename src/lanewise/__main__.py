"""`python -m lanewise` is the command line."""

from lanewise.cli import main

raise SystemExit(main())
