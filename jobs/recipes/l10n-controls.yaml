# For `manyway controls --direction en:hsb`: Upper Sorbian, helped by Czech, Polish and German.
# Expects multi-way Parquet tables with a column for each language.
run_dir: runs/l10n-controls
data:
  train: corpora/l10n/train.parquet
  dev: corpora/l10n/dev.parquet
  test: corpora/l10n/test.parquet
  languages: [en, hsb, cs, pl, de]
  directions: ["en:*"]
vocabulary: {size: 4000}
model: {encoder_layers: 2, decoder_layers: 1, width: 128, heads: 4}
train: {tokens: 1.5e6, validation_sentences: 400}
