"""Each model with its data. A task's process imports only the module of the one that it gets."""

from support.image_models import resnet
from support.language_models import gpt2, llama
from support.tasks import Unusual, images, points, tokens

ZOO = {
    "gpt2": (gpt2, tokens),
    "llama": (llama, tokens),
    "resnet": (resnet, images),
    "unusual": (Unusual, points),
}
