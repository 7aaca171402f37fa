"""all-MiniLM-L6-v2, in torch or from one of its ONNX files."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from sphinx_benchparity import Trial

MODEL, AS_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
SENTENCES = Path("data/sentences.txt").read_text(encoding="utf-8").splitlines()
TOKENIZER = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
TOKENIZER.enable_padding()  # To the longest sentence of each batch.


@cache
def network(onnx: str) -> Callable[[dict[str, np.ndarray]], np.ndarray]:
    if onnx:
        from onnxruntime import InferenceSession, SessionOptions

        (options := SessionOptions()).intra_op_num_threads = 1
        session = InferenceSession(hf_hub_download(AS_ONNX, onnx), options)
        return lambda inputs: session.run(None, inputs)[0]
    import torch
    from transformers import AutoModel

    model = torch.inference_mode()(AutoModel.from_pretrained(MODEL))
    return lambda inputs: model(**{k: torch.from_numpy(v) for k, v in inputs.items()})[0].numpy()


def embed(onnx: str, texts: list[str]) -> np.ndarray:
    rows = [(row.ids, row.attention_mask, row.type_ids) for row in TOKENIZER.encode_batch(texts)]
    ids, mask, types = np.array(rows).transpose(1, 0, 2).copy()
    states = network(onnx)({"input_ids": ids, "attention_mask": mask, "token_type_ids": types})
    sums = states.sum(axis=1, where=mask[..., None] == 1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def embed_all(onnx: str, count: int = len(SENTENCES)) -> np.ndarray:
    return np.vstack([embed(onnx, SENTENCES[at : at + 32]) for at in range(0, count, 32)])


def neighbours(embeddings: np.ndarray) -> np.ndarray:
    return np.argsort(-embeddings @ embeddings.T)[:, 1:11]  # The nearest is the sentence itself.


true_neighbours = cache(lambda: neighbours(embed_all(onnx="")))


def batches(trial: Trial) -> object:
    if trial.warmup:  # One batch will do. It also loads the models, and finds the true neighbours.
        return embed_all(trial.params["onnx"], count=32), true_neighbours()
    with trial.timed():
        embeddings = embed_all(trial.params["onnx"])
    kept = neighbours(embeddings)[:, :, None] == true_neighbours()[:, None]
    trial.metric("neighbours_kept", 100 * kept.any(axis=2).mean(), unit="%", better="higher")
    trial.count(sentence=len(SENTENCES))
    return embeddings


def queries(trial: Trial) -> np.ndarray:
    embeddings = []
    for sentence in SENTENCES[: 32 if trial.warmup else None]:
        started = time.perf_counter()
        embeddings.append(embed(trial.params["onnx"], [sentence]))
        trial.observe("latency", time.perf_counter() - started)
    return np.vstack(embeddings)
