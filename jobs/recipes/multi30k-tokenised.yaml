# English to German captions, lower-cased and tokenised as for the published 41.02 BLEU of Transformer-tiny
# (Wu et al. 2021, github.com/LividWo/Revisit-MMT), with that model's shape and dropout.
# Evaluate it with --tokenize none --no-split --beam 5 --length-penalty 1.5.
run_dir: runs/multi30k-tokenised
data:
  train: corpora/multi30k-tokenised/train
  dev: corpora/multi30k-tokenised/dev
  test: corpora/multi30k-tokenised/test
  directions: ["en:de"]
vocabulary: {size: 6000}
model:
  preset: tiny
  encoder_layers: 4
  decoder_layers: 4
  ffn: 256
  dropout: 0.3
  attention_dropout: 0.1
  ffn_dropout: 0
train: {tokens: 32000000, batch_tokens: 4096, validations: 20, average: 4, average_of: last}
