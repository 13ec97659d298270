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
model: {encoder_layers: 2, decoder_layers: 1, heads: 4}
train: {flops: 7e12, validations: 8, validation_sentences: 440}
tune:
  space:
    mixture.temperature: [1, 2, 5, 100]
    model.width: [64, 128]
  sentences: 3300
