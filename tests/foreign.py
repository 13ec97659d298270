"""Small M2M-100, NLLB and Marian models made, barely trained and saved by transformers itself."""

import io
import json
import random

import sentencepiece
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

import toy

FAMILIES = ("m2m100", "nllb", "marian", "marian-multi")
SIZES = {
    "init_std": 0.15,
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "max_position_embeddings": 128,
}
SIZES |= {f"{stack}_ffn_dim": 48 for stack in ("encoder", "decoder")}
SIZES |= {f"{stack}_attention_heads": 4 for stack in ("encoder", "decoder")}
NLLB_CODES = {"en": "eng_Latn", "de": "deu_Latn", "fr": "fra_Latn"}
CARD = "---\nlicense: cc-by-4.0\nlanguage: [en, no, de]\n---\n# A model\n"


def save(family, folder):
    """Write the model's folder, and return the model and its tokenizer as transformers loads them."""
    folder.mkdir(parents=True)
    make = {"m2m100": _m2m100, "nllb": _nllb}.get(family, _marian)
    tokenizer, config = make(folder, family)
    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(0)
        model = transformers.AutoModelForSeq2SeqLM.from_config(config)
        _learn_a_little(model, tokenizer, family)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "README.md").write_text(CARD)
    return load(folder)


def load(folder):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def frame(family, tokenizer, text, source, target):
    """The encoder's ids and the decoder's forced ids, in the way that transformers documents for a family."""
    if family == "m2m100":
        tokenizer.src_lang = source
        return tokenizer(text).input_ids, [tokenizer.get_lang_id(target)]
    if family == "nllb":
        tokenizer.src_lang = NLLB_CODES[source]
        return tokenizer(text).input_ids, [tokenizer.convert_tokens_to_ids(NLLB_CODES[target])]
    tags = {"manyway": f"__{target}__ ", "marian-multi": f">>{NLLB_CODES[target][:3]}<< ", "marian": ""}
    return tokenizer(tags[family] + text).input_ids, []


def pieces(family, tokenizer, german):
    """The ids of a target, without its tag and end mark."""
    tokenizer.tgt_lang = NLLB_CODES["de"] if family == "nllb" else "de"
    return tokenizer(text_target=german, add_special_tokens=False).input_ids


def _learn_a_little(model, tokenizer, family):
    """Random weights repeat one piece whatever the input, which would make any two decoders agree."""
    text = toy.corpus(64)
    sources, forced = zip(*(frame(family, tokenizer, line, "en", "de") for line in text["en"]), strict=True)
    targets = [[*forced[0], *pieces(family, tokenizer, line), tokenizer.eos_token_id] for line in text["de"]]
    ids, labels = (
        pad_sequence(list(map(torch.tensor, side)), True, padding)
        for side, padding in ((sources, tokenizer.pad_token_id), (targets, -100))
    )
    optimiser = torch.optim.Adam(model.eval().parameters(), 1e-2, fused=True)
    for step in range(60):
        rows = slice(step % 2, None, 2)
        mask = ids[rows] != tokenizer.pad_token_id
        model(ids[rows], mask, labels=labels[rows].contiguous()).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    if "marian" in family:
        model.final_logits_bias.normal_(0, 0.1)


def _train(file, languages, kind):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for lines in toy.corpus(300, languages=languages).values() for line in lines),
        model_writer=model,
        model_type=kind,
        vocab_size=150,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    file.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(str(file))
    return processor.id_to_piece(list(range(3, len(processor))))


def _write_vocabulary(folder, first, learnt, last=()):
    """In another order than SentencePiece's, as in the real models."""
    shuffled = random.Random(0).sample(sorted(set(learnt)), len(set(learnt)))
    ids = {piece: id_ for id_, piece in enumerate([*first, *shuffled, *last])}
    (folder / "vocab.json").write_text(json.dumps(ids))
    return len(ids)


def _m2m100(folder, _):
    learnt = _train(folder / "sentencepiece.bpe.model", ("en", "de", "fr"), "bpe")
    size = _write_vocabulary(folder, ["<s>", "<pad>", "</s>", "<unk>"], learnt)
    tokenizer = transformers.M2M100Tokenizer(
        str(folder / "vocab.json"), str(folder / "sentencepiece.bpe.model")
    )
    return tokenizer, transformers.M2M100Config(vocab_size=size + 100 + 8, **SIZES)


def _nllb(folder, _):
    _train(folder / "sentencepiece.bpe.model", ("en", "de", "fr"), "bpe")
    tokenizer = transformers.NllbTokenizer.from_pretrained(
        folder, extra_special_tokens=FAIRSEQ_LANGUAGE_CODES
    )
    config = transformers.M2M100Config(
        vocab_size=len(tokenizer) + 2, tokenizer_class="NllbTokenizer", **SIZES
    )
    return tokenizer, config


def _marian(folder, family):
    tags = [">>deu<<", ">>fra<<"] if family == "marian-multi" else []
    learnt = _train(folder / "source.spm", ("en",), "unigram")
    learnt += _train(folder / "target.spm", ("de", "fr") if tags else ("de",), "unigram")
    size = _write_vocabulary(folder, ["</s>", "<unk>"], learnt + tags, ["<pad>"])
    files = (str(folder / name) for name in ("source.spm", "target.spm", "vocab.json"))
    tokenizer = transformers.MarianTokenizer(*files, source_lang="eng", target_lang="mul" if tags else "de")
    config = transformers.MarianConfig(
        vocab_size=size,
        pad_token_id=size - 1,
        decoder_start_token_id=size - 1,
        activation_function="gelu" if tags else "swish",
        scale_embedding=not tags,
        **SIZES,
    )
    return tokenizer, config
