"""The paper's procedure, word for word, with none of the project's shortcuts."""

import torch
import transformers

from cvu.backbones.opening import parse
from cvu.models.checkpoints.checkpoint import Checkpoint
from cvu.models.checkpoints.resolving import identify
from cvu.study.stimuli import grid_shape


def folder_of(preset):
    backbone = parse(preset)
    return Checkpoint(backbone, identify(backbone)).folder


class Literal:
    def __init__(self, preset="siglip"):
        folder = folder_of(preset)
        self.model = transformers.AutoModel.from_pretrained(folder).eval()
        self.processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def pixels(self, pictures):
        return self.processor(images=pictures, return_tensors="pt").pixel_values

    def tokens(self, texts):
        return self.tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids

    @torch.inference_mode()
    def logits(self, pictures, texts):
        return self.model(pixel_values=self.pixels(pictures), input_ids=self.tokens(texts)).logits_per_image.numpy()

    def view_logits(self, stimuli, scene, state, texts):
        """Render the whole scene, cut out its cells, and run the model's own forward pass: `[candidate, text]`."""
        picture, side = stimuli.view(scene, state), stimuli.study.style.resolution
        places = (divmod(k, grid_shape(stimuli.study.candidates)[1]) for k in range(stimuli.study.candidates))
        return self.logits(
            [picture.crop((x * side, y * side, (x + 1) * side, (y + 1) * side)) for y, x in places], texts
        )


class PlainAnswers:
    """A generative model, one pair at a time, through nothing but the library's own calls."""

    def __init__(self, folder):
        self.processor = transformers.AutoProcessor.from_pretrained(folder)
        self.processor.image_processor = transformers.AutoImageProcessor.from_pretrained(
            folder, backend="pil", do_image_splitting=False
        )
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        encode = self.processor.tokenizer.encode
        self.yes, self.no = (
            [
                token
                for text in (word, word.title(), f" {word}", f" {word.title()}")
                for token in encode(text, add_special_tokens=False)
            ]
            for word in ("yes", "no")
        )
        assert len(self.yes) == len(self.no) == 4

    def inputs(self, picture, question):
        if not self.processor.chat_template:
            inputs = self.processor(text=question, images=picture, return_tensors="pt")
            return {name: value for name, value in inputs.items() if name != "labels"}
        chat = [{"role": "user", "content": [{"type": "image", "image": picture}, {"type": "text", "text": question}]}]
        options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
        return self.processor.apply_chat_template(chat, **options)

    @torch.inference_mode()
    def logit(self, picture, question):
        return self.read(self.model(**self.inputs(picture, question), logits_to_keep=1).logits)

    def read(self, logits):
        p = logits[0, -1].double().softmax(-1)
        return float(p[self.yes].sum().log() - p[self.no].sum().log())
