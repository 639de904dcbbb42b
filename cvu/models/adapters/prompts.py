"""A picture and a question as a generative model reads them: through its own chat template and processor."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import transformers
from PIL import Image


class Prompts:
    _takes_parts = True  # whether a message may be a list of a picture and a text

    def __init__(self, folder: Path) -> None:
        self.processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        for part in self.processor.get_attributes():  # transformers would put the main tokenizer in its place
            if part.endswith("_tokenizer") and not (folder / part).is_dir():
                raise ValueError(f"its subfolder {part} is missing")
        # The backend would otherwise depend on what is installed.
        self.processor.image_processor = transformers.AutoImageProcessor.from_pretrained(
            folder, backend="pil", trust_remote_code=False
        )
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False  # or one object is enlarged into 17 tiles
        self.tokenizer = self.processor.tokenizer
        template = self.processor.chat_template or self.tokenizer.chat_template
        self.chat_template = template["default"] if isinstance(template, dict) else template
        self._takes_parts = self._passes_on_text()
        if not self._passes_on_text():
            raise ValueError("its chat template does not pass the question on as text")

    def _passes_on_text(self) -> bool:
        """Given a picture and a text, a template for text alone prints their list, or fails on it."""
        with suppress(TypeError):
            return bool(re.search(r"(?<!text['\"]: ['\"])Is it\?", self.text("Is it?")))
        return False

    def text(self, question: str) -> str:
        """Up to where the answer begins. A model without a chat template gets the bare question."""
        if not self.chat_template:
            return question
        content = [{"type": "image"}, {"type": "text", "text": question}] if self._takes_parts else question
        options = {"enable_thinking": False} if "enable_thinking" in self.chat_template else {}
        return self.processor.apply_chat_template(
            [{"role": "user", "content": content}], self.chat_template, add_generation_prompt=True, **options
        )

    def inputs(self, picture: Image.Image, question: str) -> Any:
        text, start = self.text(question), self.tokenizer.bos_token
        options = {"add_special_tokens": False} if start and text.startswith(start) else {}
        return self.processor(text=[text], images=[[picture]], return_tensors="pt", **options)

    def tokens(self, questions: Sequence[str]) -> list[list[int]]:
        """With only a placeholder for the picture, which makes this far quicker than `inputs`."""
        return self.tokenizer([*map(self.text, questions)], add_special_tokens=False)["input_ids"]

    def spellings(self, word: str) -> list[int]:
        """The tokens that say this word, capitalised or not, after a space or not."""
        words = word.lower(), word.capitalize()
        near = {token: number for token, number in self.tokenizer.get_vocab().items() if token.endswith(words)}
        said = {number: self.tokenizer.convert_tokens_to_string([token]) for token, number in near.items()}
        return sorted(number for number, text in said.items() if text.removeprefix(" ") in words)
