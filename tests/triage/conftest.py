import pytest


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    """The folder of a small, randomly initialised SigLIP. Its suggestions mean nothing."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

    from crossfix.triage.prompts import CAPTIONS

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("siglip")
    words = ["<pad>", *sorted(set(" ".join(CAPTIONS).split()))]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "<pad>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        "siglip",
        text_config=sizes | {"num_hidden_layers": 1, "vocab_size": len(words)},
        vision_config=sizes | {"num_hidden_layers": 3, "image_size": 96},
    )
    AutoModel.from_config(config).save_pretrained(folder)
    return folder
