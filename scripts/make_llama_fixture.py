#!/usr/bin/env python3
"""Write two tiny random Llama models, with the answers of `transformers`, for the examples' tests.

Each folder is laid out like a model on the Hugging Face hub. The weights are large and the norm
weights and biases are random, so that a mistake in any layer moves the logits.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM

FIXTURES = Path(__file__).resolve().parent.parent / "examples" / "fixtures"
PROMPT = "the cat sat on the mat"
NEW_TOKENS = 16
# Greedy decoding must not hinge on rounding: the best logit leads by at least this much.
LEAST_MARGIN = 0.01
MERGES = [("t", "h"), ("th", "e"), ("a", "t")]
END_OF_TEXT = "<|endoftext|>"
TRAINING_TEXT = "the cat sat on the mat. the dog lay on the rug. the cat saw the dog. " * 4

COMMON: dict[str, Any] = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 48,
    "max_position_embeddings": 64,
    "initializer_range": 0.2,
    "rms_norm_eps": 1e-5,
}
TIED: dict[str, Any] = {
    "tie_word_embeddings": True,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1000.0},
}
UNTIED: dict[str, Any] = {
    "tie_word_embeddings": False,
    "attention_bias": True,
    "mlp_bias": True,
    "head_dim": 12,
    # The six wavelengths run from 6 to 292, so some are kept, one is blended and some are scaled.
    "rope_parameters": {
        "rope_type": "llama3",
        "rope_theta": 100.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 32,
    },
}


def make_tokenizer() -> Any:
    """Build a byte-level BPE of 260 tokens: every byte, three merges and the end of text."""
    tokens = sorted(pre_tokenizers.ByteLevel.alphabet()) + [a + b for a, b in MERGES]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([END_OF_TEXT])
    return tokenizer


def make_model(tokenizer: Any, settings: dict[str, Any], seed: int) -> Any:
    """Build a model in which no parameter is a constant."""
    torch.manual_seed(seed)
    end = tokenizer.token_to_id(END_OF_TEXT)
    size = tokenizer.get_vocab_size()
    config = LlamaConfig(vocab_size=size, bos_token_id=end, eos_token_id=end, **COMMON, **settings)
    model = LlamaForCausalLM(config)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "norm" in name:
                parameter.uniform_(0.5, 1.5)
            elif name.endswith("bias"):
                parameter.normal_(0.0, 0.2)
    return model


def load(folder: Path) -> Any:
    """Load a saved model in float32, so that the answers are those of the files."""
    return LlamaForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )


def expected_answers(model: Any, tokenizer: Any) -> dict[str, Any]:
    """Compute the prompt's logits and its greedy continuation."""
    prompt_ids = tokenizer.encode(PROMPT).ids
    ids = list(prompt_ids)
    with torch.no_grad():
        logits = model(torch.tensor([ids])).logits[0]
        for _ in range(NEW_TOKENS):
            best = model(torch.tensor([ids])).logits[0, -1].topk(2)
            token = int(best.indices[0])
            if best.values[0] - best.values[1] < LEAST_MARGIN or token == model.config.eos_token_id:
                raise SystemExit("the continuation has a near tie or ends early: change the seed")
            ids.append(token)
    continuation_ids = ids[len(prompt_ids) :]
    return {
        "prompt": PROMPT,
        "prompt_ids": prompt_ids,
        "logits": [[round(value, 6) for value in row] for row in logits.tolist()],
        "continuation_ids": continuation_ids,
        "continuation": tokenizer.decode(continuation_ids),
    }


def training_run(model: Any, tokenizer: Any) -> dict[str, Any]:
    """Take 20 steps of AdamW and return the batches, the settings and the loss before each step."""
    rate, decay, betas, epsilon, max_norm = 0.003, 0.01, (0.9, 0.999), 1e-8, 1.0
    text = torch.tensor(tokenizer.encode(TRAINING_TEXT).ids)
    windows = text.unfold(0, 17, 1)
    batches = windows[torch.randint(len(windows), (20, 4), generator=torch.manual_seed(0))]
    optimizer = torch.optim.AdamW(
        model.parameters(), lr=rate, betas=betas, eps=epsilon, weight_decay=decay
    )
    losses, norms = [], []
    for batch in batches:
        optimizer.zero_grad()
        logits = model(batch[:, :-1]).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        torch.autograd.backward(loss)
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm).item())
        optimizer.step()
        losses.append(loss.item())
    return {
        "batches": batches.tolist(),
        "losses": losses,
        "grad_norms": norms,
        "learning_rate": rate,
        "weight_decay": decay,
        "betas": betas,
        "epsilon": epsilon,
        "max_grad_norm": max_norm,
    }


def write_json(path: Path, value: dict[str, Any]) -> None:
    """Write compact JSON with one key per line."""
    lines = (f'"{key}":{json.dumps(item, separators=(",", ":"))}' for key, item in value.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def save(folder: Path, model: Any, tokenizer: Any, max_shard_size: str) -> None:
    """Write a hub folder and its `expected.json`."""
    model.save_pretrained(folder, max_shard_size=max_shard_size)
    (folder / "generation_config.json").unlink(missing_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_json(folder / "expected.json", expected_answers(load(folder), tokenizer))


def main() -> None:
    """Write both fixtures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=FIXTURES, help="the folder to write under")
    out = parser.parse_args().out
    torch.set_num_threads(1)
    tokenizer = make_tokenizer()

    tied = out / "tiny-llama"
    save(tied, make_model(tokenizer, TIED, seed=3), tokenizer, "1MB")
    write_json(tied / "training.json", training_run(load(tied), tokenizer))

    untied = make_model(tokenizer, UNTIED, seed=2).to(torch.bfloat16)
    save(out / "tiny-llama-untied", untied, tokenizer, "45KB")


if __name__ == "__main__":
    main()
