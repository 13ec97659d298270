"""Translate large files on the cluster's workers, as a Ray job. Takes the arguments of `manyway bulk`."""

import sys

from manyway.cli import main

if __name__ == "__main__":
    main(["bulk", *sys.argv[1:]])
