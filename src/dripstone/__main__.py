import sys

from dripstone.cli import main

sys.exit(main())
