# Software text in 20 languages, to and from English, with placeholders and inline glossary hints.
# Expects multi-way Parquet tables with a column for each language.
run_dir: runs/l10n-20
data:
  train: corpora/l10n/train.parquet
  dev: corpora/l10n/dev.parquet
  test: corpora/l10n/test.parquet
  languages: [en, de, fr, es, it, pt, nl, sv, pl, cs, sk, sl, hsb, dsb, ru, uk, ar, he, ja, zh-Hans]
  directions: ["en:*", "*:en"]
  term_hints: 0.2
train: {minutes: 6}
