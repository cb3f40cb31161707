"""The baseline for speed: what anyone would write with transformers.

python benchmarks/plain_loop.py IMAGE...     # prints images a second, start-up left out
"""

import sys
import time

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"  # the one that crossfix has downloaded
model = AutoModel.from_pretrained("facebook/dinov2-small", revision=REVISION, local_files_only=True)
model.eval()
mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
started = time.perf_counter()
with torch.inference_mode():
    for path in sys.argv[1:]:
        pixels = torch.tensor(np.asarray(Image.open(path).convert("RGB").resize((336, 336))))
        tokens = model(((pixels / 255 - mean) / std).permute(2, 0, 1)[None]).last_hidden_state
        vector = tokens[0, 1:].mean(dim=0)
print(len(sys.argv[1:]) / (time.perf_counter() - started))
