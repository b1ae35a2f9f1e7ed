import sys
from pathlib import Path

# `python -m` looks in the working folder first, where someone's own sim.py would stand in for ours.
if Path(sys.path[0]) == Path.cwd() != Path(__file__).parents[1]:
    del sys.path[0]

from fusion.cli import main

sys.exit(main())
