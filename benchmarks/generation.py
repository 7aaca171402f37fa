"""distilgpt2 continues a text, with or without its cache of keys and values."""

from functools import cache
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from sphinx_benchparity import Trial

MODEL = "distilbert/distilgpt2"
TEXT = Path("data/sentences.txt").read_text(encoding="utf-8")[:1000]
PROMPT = AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt").input_ids[:, :64]
load = cache(lambda: AutoModelForCausalLM.from_pretrained(MODEL))


def generate(trial: Trial) -> torch.Tensor:
    model, tokens, past, use_cache = load(), PROMPT, None, trial.params["cache"]
    with torch.inference_mode(), trial.timed():
        for index in range(2 if trial.warmup else 1 + trial.params["tokens"]):
            trial.phase("decoding" if index else "first_token")
            new = tokens if past is None else tokens[:, -1:]
            step = model(new, past_key_values=past, use_cache=use_cache, logits_to_keep=1)
            tokens, past = torch.cat([tokens, step.logits.argmax(-1)], 1), step.past_key_values
    trial.count(token=trial.params["tokens"])
    return tokens[:, PROMPT.shape[1] :]
