"""`python -m maxent_cli` is the `maxent` command."""

import sys

from maxent_cli.cli import main

sys.exit(main())
