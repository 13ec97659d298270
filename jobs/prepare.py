"""Clean, split and tokenise a recipe's corpora, as a Ray job. Takes the arguments of `manyway prepare`."""

import sys

from manyway.cli import main

if __name__ == "__main__":
    main(["prepare", *sys.argv[1:]])
