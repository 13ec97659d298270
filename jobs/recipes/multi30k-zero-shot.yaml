# Multi30k trained only to and from English. The six directions among German, French and Czech are unseen.
# Expects corpora/multi30k/train.en, train.de, ..., test.cs, plain or gzipped.
run_dir: runs/multi30k-zero-shot
data:
  train: corpora/multi30k/train
  dev: corpora/multi30k/dev
  test: corpora/multi30k/test
  directions: ["en:*", "*:en"]
vocabulary: {size: 4000}
model: {preset: tiny}
train:
  tokens: 4.5e6
  online_backtranslation: 0.85
