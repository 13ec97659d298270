"""Sweep a recipe on the cluster, as a Ray job. Takes the arguments of `manyway tune`."""

import sys

from manyway.cli import main

if __name__ == "__main__":
    main(["tune", *sys.argv[1:]])
