"""A transformers model as judge: each answer is read from the next token's probabilities."""

import copy
import inspect
import io
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from PIL import Image

from crossfix import fema
from crossfix.encoders.checkpoint import digest, downloading
from crossfix.errors import ModelError
from crossfix.reasoning import prompts
from crossfix.reasoning.indicators import Indicator
from crossfix.reasoning.judge import Case, Finding, Opinion

_BATCH = 12  # questions in a pass; each holds a copy of the prefix's keys and values
_GAP = "<question>"


class LocalJudge:
    prompt_version = prompts.CHOSEN_VERSION
    jobs = 1

    def __init__(self, model: str, indicators: tuple[Indicator, ...]) -> None:
        self.model, self.indicators = model, indicators
        self.identity = _fingerprint(Path(model)) if Path(model).is_dir() else _revision(model)

    def ask(self, case: Case) -> Opinion:
        questions = [one.question for one in self.indicators]
        prefix, endings = self.encode(case, [*questions, prompts.DECISION, prompts.SEVERITY])
        logits = next_token_logits(self.network, prefix, endings)
        answers = self._chances(logits[:-2], list(prompts.INDICATOR_WORDS))
        [decision] = self._chances(logits[-2:-1], prompts.DECISION_WORDS)
        [severity] = self._chances(logits[-1:], prompts.SEVERITY_WORDS)
        return Opinion(
            self.model,
            self.prompt_version,
            tuple(map(_finding, self.indicators, answers)),
            belief=decision["Yes"],
            severity=fema.damage(max(severity, key=severity.__getitem__)),
            tokens=prefix["input_ids"].shape[1] + sum(map(len, endings)),
        )

    def template(self, case: Case, question: str) -> str:
        """The whole prompt for one question, in the model's chat format."""
        content = [
            {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
            for part in [*prompts.chosen(case), f" {question}"]
        ]
        chat = [{"role": "user", "content": content}]
        return str(self.processor.apply_chat_template(chat, add_generation_prompt=True))

    def inputs(self, case: Case, text: str) -> Any:
        images = [Image.open(io.BytesIO(jpeg)) for jpeg in case.pictures.values()]
        made = self.processor(
            text=[text], images=[images], add_special_tokens=False, return_tensors="pt"
        )
        return made.to(self.network.device, self.network.dtype)

    def encode(self, case: Case, questions: Sequence[str]) -> tuple[Any, list[list[int]]]:
        """The inputs that all questions share, and the tokens with which each goes on."""
        head, _, tail = self.template(case, _GAP).rpartition(_GAP)
        head = head.removesuffix(" ")
        shared = len(self._tokens(head))
        endings = [self._tokens(f"{head} {question}{tail}")[shared:] for question in questions]
        return self.inputs(case, head), endings

    @cached_property
    def processor(self) -> Any:
        processor = self._load("AutoProcessor")
        if not getattr(processor, "chat_template", None) or not hasattr(processor, "tokenizer"):
            raise ModelError(f"{self.model} cannot chat about pictures: name an instruct VLM.")
        if getattr(processor.image_processor, "do_image_splitting", False):
            # Tiles of a picture that was enlarged for the purpose cost much and show nothing new.
            processor.image_processor.do_image_splitting = False
        return processor

    @cached_property
    def network(self) -> Any:
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
        return self._load("AutoModelForImageTextToText", dtype=dtype, use_safetensors=True).to(
            device
        )

    def _load(self, loader: str, **options: Any) -> Any:
        import transformers

        transformers.logging.disable_progress_bar()
        revision = None if Path(self.model).is_dir() else self.identity
        try:
            return getattr(transformers, loader).from_pretrained(
                self.model, revision=revision, trust_remote_code=False, **options
            )
        except Exception as error:  # the hub's, safetensors' and each architecture's own
            cause = str(error).strip().partition("\n")[0][:200]
            raise ModelError(
                f"{self.model} cannot be loaded as a judge ({cause}): name a vision-language "
                "model that transformers has, or serve it and give its URL."
            ) from error

    def _tokens(self, text: str) -> list[int]:
        return list(self.processor.tokenizer.encode(text, add_special_tokens=False))

    def _chances(self, logits: torch.Tensor, words: Sequence[str]) -> list[dict[str, float]]:
        """For each row, the probability of each word, given that it is one of them."""
        starts = [
            {self._tokens(gap + form)[0] for gap in ("", " ") for form in (word, word.lower())}
            for word in words
        ]
        own = [[t for t in ids if sum(t in other for other in starts) == 1] for ids in starts]
        if not all(own) or logits.isnan().any():
            raise ModelError(f"{self.model} cannot choose among {', '.join(words)}: use another.")
        chances = torch.stack([logits[:, ids].logsumexp(1) for ids in own], dim=1).softmax(1)
        return [dict(zip(words, row, strict=True)) for row in chances.tolist()]


@torch.inference_mode()
def next_token_logits(network: Any, prefix: Any, endings: Sequence[list[int]]) -> torch.Tensor:
    """A row for each ending, as if the prefix had been read again for it."""
    output = network(**prefix, use_cache=True, logits_to_keep=1)
    read = next(part for part in output.values() if hasattr(part, "reorder_cache"))
    # transformers is renaming this argument.
    name = (
        "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"
    )
    by_length = sorted(range(len(endings)), key=lambda at: len(endings[at]))
    rows: dict[int, torch.Tensor] = {}
    for start in range(0, len(endings), _BATCH):
        batch = by_length[start : start + _BATCH]
        tokens = [torch.tensor(endings[at], device=network.device) for at in batch]
        cache = copy.deepcopy(read)
        cache.reorder_cache(torch.zeros(len(batch), dtype=torch.long))
        # Padding comes after the tokens that count, so it needs no mask.
        logits = network(
            input_ids=torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True),
            logits_to_keep=len(tokens[-1]) - len(tokens[0]) + 1,
            **{name: cache},
        ).logits
        for at, row in zip(batch, logits, strict=True):
            rows[at] = row[len(endings[at]) - len(tokens[-1]) - 1]
    return torch.stack([rows[at] for at in range(len(endings))]).float().cpu()


def _finding(indicator: Indicator, chances: dict[str, float]) -> Finding:
    word, scores = max(chances, key=chances.__getitem__), prompts.INDICATOR_WORDS
    shares = ", ".join(f"{name.lower()} {chance:.0%}" for name, chance in chances.items())
    support = sum(scores[name] * chance for name, chance in chances.items())
    return Finding(indicator, scores[word], word != "Hidden", f"[Probabilities: {shares}]", support)


def _fingerprint(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise ModelError(f"{folder} has no config.json: give the folder of a transformers model.")
    return digest(sorted(filter(Path.is_file, folder.iterdir())))


def _revision(name: str) -> str:
    with downloading(f"The judge {name}", "start a server's URL with http:// or https://"):
        return Path(hf_hub_download(name, "config.json")).parent.name
