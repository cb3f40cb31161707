"""With a tiny, randomly initialised model of SmolVLM's family."""

import pytest
import torch
from PIL import Image

from crossfix import explain, open_judge
from crossfix.errors import ModelError
from crossfix.reasoning import prompts
from crossfix.reasoning.judge import Case
from crossfix.reasoning.local import next_token_logits

TEMPLATE = (
    "User:{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}"
    "<end_of_utterance>\nAssistant:"
)


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    import transformers as hf
    from tokenizers import ByteLevelBPETokenizer

    words = ByteLevelBPETokenizer()
    choices = " ".join([*prompts.INDICATOR_WORDS, *prompts.SEVERITY_WORDS])
    words.train_from_iterator([f" {choices} the same {prompts.DECISION_QUESTION}"], min_frequency=1)
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words._tokenizer, pad_token="<pad>")
    images = hf.Idefics3ImageProcessorPil(max_image_size={"longest_edge": 32})
    processor = hf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=TEMPLATE)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "initializer_range": 0.3}
    config = hf.Idefics3Config(
        vision_config={**sizes, "image_size": 32, "patch_size": 8},
        text_config={**sizes, "model_type": "llama", "vocab_size": len(tokenizer)},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("judge")
    hf.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return open_judge(folder)


def test_sharing_the_prefix_equals_thirty_separate_prompts(judge):
    pictures = [Image.effect_noise((64, 48), sigma) for sigma in (10, 40, 90)]
    case, questions = (
        Case.of(*pictures, "Flood <image>"),
        [indicator.question for indicator in judge.indicators],
    )
    shared = next_token_logits(judge.network, *judge.encode(case, questions))
    with torch.inference_mode():
        whole = [judge.inputs(case, judge.template(case, question)) for question in questions]
        separate = torch.stack([judge.network(**inputs).logits[0, -1] for inputs in whole])
    torch.testing.assert_close(shared, separate, atol=1e-4, rtol=0)
    assert torch.pdist(separate).min() > 0.01


def test_the_pictures_are_read_once_and_the_answer_is_always_whole(judge, plain_triplets):
    passes = []
    with judge.network.model.vision_model.register_forward_hook(lambda *_: passes.append(1)):
        scores = explain(plain_triplets(street=""), judge)
    assert passes == [1]
    assert len(scores) == 30 and scores.score.isin([0, 1, 2]).all()
    assert scores.reason.str.fullmatch(r"\[Probabilities: yes \d+%, .*, hidden \d+%\]").all()
    assert explain(plain_triplets(street=""), judge).equals(scores)


@pytest.mark.parametrize(
    ("word", "score", "visible"),
    [("Yes", 2, True), ("Partly", 1, True), ("No", 0, True), ("Hidden", 0, False)],
)
def test_each_word_gives_its_score(judge, word, score, visible):
    [token] = judge.processor.tokenizer.encode(f" {word}", add_special_tokens=False)

    def favour(_module, _inputs, logits):
        logits[..., token] += 100

    with judge.network.lm_head.register_forward_hook(favour):
        opinion = judge.ask(Case.of(picture := Image.new("RGB", (64, 48)), picture, None))
    assert {
        (finding.score, finding.visible, round(finding.support)) for finding in opinion.findings
    } == {(score, visible, score)}


def test_a_model_that_is_no_judge_is_refused(tiny_backbone, plain_triplets, tmp_path):
    with pytest.raises(ModelError, match=r"no config\.json"):
        open_judge(tmp_path)
    with pytest.raises(ModelError, match="cannot be loaded as a judge"):
        explain(plain_triplets(), open_judge(tiny_backbone()))
