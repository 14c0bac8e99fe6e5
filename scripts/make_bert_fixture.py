#!/usr/bin/env python3
"""Write a tiny random BERT, with the answers of `transformers`, for the examples' tests.

The folder is laid out like a sentence-transformers model on the Hugging Face hub. The weights are
large and the norm weights and biases are random, so that a mistake in any layer moves the answers.
"""

import argparse
import json
import string
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel

from make_llama_fixture import FIXTURES, write_json

MAX_SEQ_LENGTH = 12
WORDS = ["the", "cat", "dog", "sat", "lay", "on", "mat", "rug", "a", ".", "##s"]
# Their lengths differ, so a batch is padded. The last is longer than MAX_SEQ_LENGTH.
SENTENCES = [
    "The cat sat.",
    "A dog lay on the rug.",
    "Rain",
    "The cats sat on a mat.",
    "Dogs?",
    "The dog sat on the rug and the cat lay on the mat.",
]
STEPS = 5
LEARNING_RATE = 0.002


def make_tokenizer() -> Any:
    """Build a WordPiece tokenizer that knows a few words, and spells out the others."""
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS, *letters])
    vocabulary = {token: i for i, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    return tokenizer


def make_model(vocabulary: int) -> Any:
    """Build a model without dropout, in which no parameter is a constant."""
    torch.manual_seed(0)
    settings: dict[str, Any] = {
        "vocab_size": vocabulary,
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 24,
        "max_position_embeddings": 20,
        "initializer_range": 0.3,
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    }
    model = BertModel(BertConfig(**settings))
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("LayerNorm.weight"):
                parameter.uniform_(0.5, 1.5)
            elif name.endswith("bias"):
                parameter.normal_(0.0, 0.2)
    return model


def embed(model: Any, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Take the mean over each sentence's real tokens, and scale it to unit length."""
    states = model(ids, attention_mask=mask).last_hidden_state
    mean = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    return torch.nn.functional.normalize(mean)


def fine_tune(model: Any, ids: torch.Tensor, mask: torch.Tensor) -> list[float]:
    """Pair each sentence of the first half with one of the second, and return each step's loss."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        a, b = embed(model, ids, mask).chunk(2)
        loss = torch.nn.functional.cross_entropy(20 * a @ b.T, torch.arange(len(a)))
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses


def expected_answers(model: Any, tokenizer: Any) -> dict[str, Any]:
    """Compute the tokens and embeddings of one padded batch, and then fine-tune on it."""
    tokenizer.enable_truncation(MAX_SEQ_LENGTH)
    tokens = [tokenizer.encode(sentence).ids for sentence in SENTENCES]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in tokens], batch_first=True)
    mask = (ids != 0).long()
    embeddings = embed(model, ids, mask).tolist()
    return {
        "sentences": SENTENCES,
        "tokens": tokens,
        "embeddings": [[round(value, 6) for value in row] for row in embeddings],
        "learning_rate": LEARNING_RATE,
        "losses": fine_tune(model, ids, mask),
    }


def main() -> None:
    """Write the fixture."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=FIXTURES, help="the folder to write under")
    folder = parser.parse_args().out / "tiny-bert"
    torch.set_num_threads(1)
    tokenizer = make_tokenizer()
    model = make_model(tokenizer.get_vocab_size())

    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    limit = json.dumps({"max_seq_length": MAX_SEQ_LENGTH, "do_lower_case": False})
    (folder / "sentence_bert_config.json").write_text(limit + "\n")
    write_json(folder / "expected.json", expected_answers(model, tokenizer))


if __name__ == "__main__":
    main()
