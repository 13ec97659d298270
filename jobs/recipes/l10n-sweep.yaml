# For `manyway tune`: temperature against capacity, from English into 11 languages of 53,000 to 3,600 pairs.
# Expects multi-way Parquet tables with a column for each language.
run_dir: runs/l10n-sweep
data:
  train: corpora/l10n/train.parquet
  dev: corpora/l10n/dev.parquet
  test: corpora/l10n/test.parquet
  languages: [en, de, cs, es, pl, sk, hr, hsb, dsb, sc, lij, an]
  directions: ["en:*"]
vocabulary: {size: 4000}
model: {preset: tiny}
train: {flops: 1.2e13, validations: 8, validation_sentences: 660}
tune:
  space:
    mixture.temperature: [1, 2, 5, 100]
    model.width: [96, 160]
  sentences: 3300
