"""`python -m benchmarks`, from a checkout. docs/development/benchmarks.md has the method."""

import sys
from pathlib import Path

# The virtual-time loop and the in-memory cluster are the tests' own.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
