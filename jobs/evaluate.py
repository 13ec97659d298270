"""Score a model on a test set, as a Ray job. Takes the arguments of `manyway evaluate`."""

import sys

from manyway.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
