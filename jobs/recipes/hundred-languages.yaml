# One 3B-parameter model for a hundred languages on 64 GPUs of 80 GB. It has never been run;
# `manyway plan jobs/recipes/hundred-languages.yaml` gives its memory and cost.
run_dir: s3://your-bucket/runs/hundred-languages
data:
  train: s3://your-bucket/corpora/train.parquet  # one column for each language; or a list of corpora
  dev: s3://your-bucket/corpora/dev.parquet
vocabulary: {size: 128000}
model: {preset: 3b, dropout: 0.1, attention_dropout: 0}  # packed FlashAttention has no dropout
mixture:
  over: targets  # 100 shares to even out, not 9,900
  temperature: 2  # first learn from the large languages,
  final_temperature: 5  # then give the small ones their turn,
  max_repeats: 20  # without learning any by heart
train:
  tokens: 200000000000
  batch_tokens: 1048576
  workers: 64
  min_workers: 48  # go on while two nodes of eight GPUs are away
  device: cuda
  zero_stage: 2
  validations: 50
  validation_sentences: 40000
  checkpoint_minutes: 30
