# Software text in 100 languages and all 9,900 directions, on a laptop.
# Expects multi-way Parquet tables with a column for each language.
run_dir: runs/l10n-100
data:
  train: corpora/l10n/train.parquet
  dev: corpora/l10n/dev.parquet
  test: corpora/l10n/test.parquet
vocabulary: {size: 12000}
mixture: {over: targets}
train: {minutes: 30, validation_directions: ["en:*", "*:en"]}
