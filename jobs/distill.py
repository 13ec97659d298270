"""Distil a teacher into a student on the cluster, as a Ray job. Takes the arguments of `manyway distill`."""

import sys

from manyway.cli import main

if __name__ == "__main__":
    main(["distill", *sys.argv[1:]])
