"""Back-translate text on the cluster, as a Ray job. Takes the arguments of `manyway backtranslate`."""

import sys

from manyway.cli import main

if __name__ == "__main__":
    main(["backtranslate", *sys.argv[1:]])
