"""A judge that is a transformers model on this computer.

The model writes no text. Each answer is read from the probabilities of the next token, so it is
always valid. The pictures are read once, and every question reuses their key-value cache.
"""

import copy
import inspect
import io
from collections import Counter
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

_BATCH_SIZE = 12  # Each question in a batch holds its own copy of the key-value cache.
_PLACEHOLDER = "<question>"


class LocalJudge:
    """Asks a model one multiple-choice question for each indicator. It loads on first use."""

    prompt_version = prompts.CHOICE_PROMPT_VERSION
    jobs = 1

    def __init__(self, model: str, indicators: tuple[Indicator, ...]) -> None:
        self.model = model
        self.indicators = indicators
        self.identity = _folder_digest(Path(model)) if Path(model).is_dir() else _revision(model)

    def ask(self, case: Case) -> Opinion:
        """Score one case."""
        questions = [indicator.question for indicator in self.indicators]
        questions += [prompts.DECISION_QUESTION, prompts.SEVERITY_QUESTION]
        prefix, suffixes = self.encode(case, questions)
        logits = next_token_logits(self.network, prefix, suffixes)
        answers = self._probabilities(logits[:-2], list(prompts.INDICATOR_WORDS))
        [decision] = self._probabilities(logits[-2:-1], prompts.DECISION_WORDS)
        [severity] = self._probabilities(logits[-1:], prompts.SEVERITY_WORDS)
        return Opinion(
            self.model,
            self.prompt_version,
            tuple(map(_finding, self.indicators, answers, strict=True)),
            belief=decision["Yes"],
            severity=fema.damage(_likeliest(severity)),
            tokens=prefix["input_ids"].shape[1] + sum(map(len, suffixes)),
        )

    def template(self, case: Case, question: str) -> str:
        """Return the whole prompt for one question, in the model's chat format."""
        content = [
            {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
            for part in [*prompts.choice_prompt(case), f" {question}"]
        ]
        chat = [{"role": "user", "content": content}]
        return str(self.processor.apply_chat_template(chat, add_generation_prompt=True))

    def inputs(self, case: Case, text: str) -> Any:
        """Return the network's input tensors for the case's pictures and this text."""
        images = [Image.open(io.BytesIO(jpeg)) for jpeg in case.pictures.values()]
        tensors = self.processor(
            text=[text], images=[images], add_special_tokens=False, return_tensors="pt"
        )
        return tensors.to(self.network.device, self.network.dtype)

    def encode(self, case: Case, questions: Sequence[str]) -> tuple[Any, list[list[int]]]:
        """Return the inputs of the prefix that all questions share, and each one's own tokens."""
        prefix, _, ending = self.template(case, _PLACEHOLDER).rpartition(_PLACEHOLDER)
        prefix = prefix.removesuffix(" ")
        prefix_length = len(self._tokenize(prefix))
        suffixes = [
            self._tokenize(f"{prefix} {question}{ending}")[prefix_length:] for question in questions
        ]
        return self.inputs(case, prefix), suffixes

    @cached_property
    def processor(self) -> Any:
        processor = self._load("AutoProcessor")
        if not getattr(processor, "chat_template", None) or not hasattr(processor, "tokenizer"):
            raise ModelError(f"{self.model} cannot chat about pictures: name an instruct VLM.")
        if getattr(processor.image_processor, "do_image_splitting", False):
            # Splitting enlarges a picture and cuts it into tiles, which costs many tokens and
            # shows the model nothing new.
            processor.image_processor.do_image_splitting = False
        return processor

    @cached_property
    def network(self) -> Any:
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
        network = self._load("AutoModelForImageTextToText", dtype=dtype, use_safetensors=True)
        return network.to(device)

    def _load(self, auto_class: str, **options: Any) -> Any:
        import transformers

        transformers.logging.disable_progress_bar()
        revision = None if Path(self.model).is_dir() else self.identity
        try:
            return getattr(transformers, auto_class).from_pretrained(
                self.model, revision=revision, trust_remote_code=False, **options
            )
        except Exception as error:  # The hub, safetensors and each architecture raise their own.
            cause = str(error).strip().partition("\n")[0][:200]
            raise ModelError(
                f"{self.model} cannot be loaded as a judge ({cause}): name a vision-language "
                "model that transformers has, or serve it and give its URL."
            ) from error

    def _tokenize(self, text: str) -> list[int]:
        return list(self.processor.tokenizer.encode(text, add_special_tokens=False))

    def _probabilities(self, logits: torch.Tensor, words: Sequence[str]) -> list[dict[str, float]]:
        """Turn each row of logits into a probability distribution over `words` alone.

        A word is recognised by its first token, in either case and with or without a space before
        it. A token that begins two of the words counts for neither.
        """
        first_tokens = [
            {
                self._tokenize(space + form)[0]
                for space in ("", " ")
                for form in (word, word.lower())
            }
            for word in words
        ]
        uses = Counter(token for tokens in first_tokens for token in tokens)
        distinct = [[token for token in tokens if uses[token] == 1] for tokens in first_tokens]
        if not all(distinct) or logits.isnan().any():
            raise ModelError(f"{self.model} cannot choose among {', '.join(words)}: use another.")
        word_logits = torch.stack([logits[:, tokens].logsumexp(1) for tokens in distinct], dim=1)
        return [dict(zip(words, row, strict=True)) for row in word_logits.softmax(1).tolist()]


@torch.inference_mode()
def next_token_logits(network: Any, prefix: Any, suffixes: Sequence[list[int]]) -> torch.Tensor:
    """Return the logits of the token after each suffix, running the shared prefix only once."""
    output = network(**prefix, use_cache=True, logits_to_keep=1)
    prefix_cache = next(part for part in output.values() if hasattr(part, "reorder_cache"))
    # transformers is renaming this argument.
    parameters = inspect.signature(network.forward).parameters
    cache_argument = "cache" if "cache" in parameters else "past_key_values"

    by_length = sorted(range(len(suffixes)), key=lambda index: len(suffixes[index]))
    rows: dict[int, torch.Tensor] = {}
    for start in range(0, len(suffixes), _BATCH_SIZE):
        batch = by_length[start : start + _BATCH_SIZE]
        tokens = [torch.tensor(suffixes[index], device=network.device) for index in batch]
        shortest, longest = len(tokens[0]), len(tokens[-1])
        cache = copy.deepcopy(prefix_cache)
        cache.reorder_cache(torch.zeros(len(batch), dtype=torch.long))  # one copy per question
        # The padding comes after the tokens that count, so it needs no attention mask.
        logits = network(
            input_ids=torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True),
            logits_to_keep=longest - shortest + 1,
            **{cache_argument: cache},
        ).logits
        for index, positions in zip(batch, logits, strict=True):
            padding = longest - len(suffixes[index])
            rows[index] = positions[-1 - padding]
    return torch.stack([rows[index] for index in range(len(suffixes))]).float().cpu()


def _likeliest(probabilities: dict[str, float]) -> str:
    return max(probabilities, key=probabilities.__getitem__)


def _finding(indicator: Indicator, probabilities: dict[str, float]) -> Finding:
    scores, answer = prompts.INDICATOR_WORDS, _likeliest(probabilities)
    listed = ", ".join(f"{word.lower()} {share:.0%}" for word, share in probabilities.items())
    return Finding(
        indicator,
        score=scores[answer],
        visible=answer != "Hidden",
        reason=f"[Probabilities: {listed}]",
        support=sum(scores[word] * share for word, share in probabilities.items()),
    )


def _folder_digest(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise ModelError(f"{folder} has no config.json: give the folder of a transformers model.")
    return digest(sorted(filter(Path.is_file, folder.iterdir())))


def _revision(name: str) -> str:
    """Return the commit that a hub model's name stands for now."""
    with downloading(f"The judge {name}", "start a server's URL with http:// or https://"):
        return Path(hf_hub_download(name, "config.json")).parent.name
