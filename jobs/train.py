"""ray job submit --runtime-env jobs/runtime_env.yaml -- python jobs/train.py [RECIPE.yaml] [key=value ...]"""

import sys

from manyway.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
