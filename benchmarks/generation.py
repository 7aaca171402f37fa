"""distilgpt2 continues a text, with or without its cache of keys and values."""

from functools import cache
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from sphinx_benchparity import Trial

MODEL = "distilbert/distilgpt2"
TEXT = Path("data/sentences.txt").read_text(encoding="utf-8")
TOKENIZER = AutoTokenizer.from_pretrained(MODEL)
PROMPT = TOKENIZER(TEXT, return_tensors="pt", truncation=True, max_length=64)
load = cache(lambda: AutoModelForCausalLM.from_pretrained(MODEL))


def generate(trial: Trial) -> torch.Tensor:
    model, tokens = load(), 2 if trial.warmup else 1 + trial.params["tokens"]
    options = {"use_cache": trial.params["cache"], "max_new_tokens": tokens}
    after_each_token = [lambda _, scores: trial.phase("decoding") or scores]
    with trial.timed():
        trial.phase("first_token")
        generated = model.generate(**PROMPT, **options, logits_processor=after_each_token)
    trial.count(token=generated.shape[1] - PROMPT.input_ids.shape[1] - 1)  # After the first.
    return generated
