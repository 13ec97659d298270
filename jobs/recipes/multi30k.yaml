# Image captions in English, German, French and Czech (github.com/multi30k/dataset), in all 12 directions.
# Expects corpora/multi30k/train.en, train.de, ..., test.cs, plain or gzipped.
run_dir: runs/multi30k
data:
  train: corpora/multi30k/train
  dev: corpora/multi30k/dev
  test: corpora/multi30k/test
train: {minutes: 10}
