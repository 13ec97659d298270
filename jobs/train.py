"""ray job submit --runtime-env jobs/runtime_env.yaml -- python jobs/train.py [RECIPE.yaml] [key=value ...]"""

import sys

from manyway.cli import main

main(["train", *sys.argv[1:]])
