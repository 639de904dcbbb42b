"""Seeded two-layer generative checkpoints, each with a tokenizer, a processor and a chat template of its own."""

import string

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

TEXT = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "initializer_range": 0.2,  # large, so that a wrong mask or position shows in the logits
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
VISION = {  # copied for each use, since a configuration may write into it
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
    "initializer_range": 0.2,
}
QWEN_VISION = {
    "depth": 1,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_heads": 2,
    "out_hidden_size": 32,
    "initializer_range": 0.2,
}
QWEN_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
QWEN_IDS = {"image_token_id": 3, "video_token_id": 4, "vision_start_token_id": 5, "vision_end_token_id": 6}
M_ROPE = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
SQUARE = {"height": 32, "width": 32}
WORDS = ["yes", "Yes", " yes", " Yes", "no", "No", " no", " No", " eyes", " piano", " the red blue striped dotted star"]


def tokenizer(image_tokens, **named):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<pad>", "<bos>", "<eos>", *image_tokens, *named.values()]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator(WORDS, trainer)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", bos_token="<bos>", eos_token="<eos>", extra_special_tokens=named
    )


def template(image):
    return (
        "<bos>User:{% for part in messages[0].content %}{{ part.text if part.type == 'text' else '"
        + image
        + "' }}{% endfor %}<eos>{% if add_generation_prompt %}Answer:{% endif %}"
    )


def idefics():
    words = tokenizer(["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"])
    images = tf.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = tf.Idefics3Processor(images, words, image_seq_len=4, chat_template=template("<image>"))
    text = TEXT | {"model_type": "llama", "vocab_size": len(words)}
    return processor, tf.Idefics3Config(text_config=text, vision_config={**VISION}, image_token_id=3, pad_token_id=0)


def llava():
    words = tokenizer(["<image>"])
    images = tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    options = {"patch_size": 8, "num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"}
    processor = tf.LlavaProcessor(images, words, chat_template=template("<image>"), **options)
    text = TEXT | {"model_type": "llama", "vocab_size": len(words)}
    return processor, tf.LlavaConfig(
        text_config=text, vision_config={**VISION}, image_token_id=3, vision_feature_layer=-1
    )


def qwen():
    """Its positions are three-dimensional, and a larger picture takes more tokens."""
    words = tokenizer(["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"])
    images = tf.Qwen2VLImageProcessor(size={"shortest_edge": 56 * 56, "longest_edge": 168 * 168})
    processor = tf.Qwen2_5_VLProcessor(images, words, tf.Qwen2VLVideoProcessor(), chat_template=template(QWEN_IMAGE))
    text = TEXT | {"vocab_size": len(words), "rope_parameters": M_ROPE}
    vision = QWEN_VISION | {"fullatt_block_indexes": [0]}
    return processor, tf.Qwen2_5_VLConfig(text_config=text, vision_config=vision, **QWEN_IDS)


def hybrid():
    """Qwen3.5, one of whose layers is recurrent, and so ignores any mask."""
    words = tokenizer(["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"])
    images = tf.Qwen2VLImageProcessor(size={"shortest_edge": 64 * 64, "longest_edge": 128 * 128}, patch_size=16)
    processor = tf.Qwen3VLProcessor(images, words, tf.Qwen3VLVideoProcessor(), chat_template=template(QWEN_IMAGE))
    layers = {"layer_types": ["linear_attention", "full_attention"]}
    layers |= {f"linear_{part}_head_dim": 8 for part in ("key", "value")}
    layers |= {f"linear_num_{part}_heads": 2 for part in ("key", "value")}
    text = TEXT | layers | {"vocab_size": len(words), "rope_parameters": M_ROPE | {"partial_rotary_factor": 1.0}}
    vision = QWEN_VISION | {"num_position_embeddings": 16}
    return processor, tf.Qwen3_5Config(text_config=text, vision_config=vision, **QWEN_IDS)


def gemma(window=4096):
    """It attends both ways inside the picture, and one of its layers only within a window."""
    words = tokenizer([], image_token="<image>", boi_token="<boi>", eoi_token="<eoi>")
    images = tf.Gemma3ImageProcessor(size=SQUARE)
    processor = tf.Gemma3Processor(images, words, chat_template=template("<boi>"), image_seq_length=4)
    layers = {"sliding_window": window, "layer_types": ["sliding_attention", "full_attention"]}
    return processor, tf.Gemma3Config(
        text_config=TEXT | layers | {"vocab_size": len(words), "query_pre_attn_scalar": 16},
        vision_config={**VISION},
        mm_tokens_per_image=4,
        image_token_index=3,
        boi_token_index=4,
        eoi_token_index=5,
        initializer_range=0.2,
    )


def paligemma():
    """It has no chat template, and reads its whole prompt in both directions."""
    words = tokenizer([], image_token="<image>")
    images = tf.SiglipImageProcessor(size=SQUARE)
    images.image_seq_length = 16
    processor = tf.PaliGemmaProcessor(images, words)
    return processor, tf.PaliGemmaConfig(
        text_config=TEXT | {"vocab_size": len(words)}, vision_config={**VISION}, image_token_index=3, projection_dim=32
    )


def instructblip(language_model="llama"):
    """Its Q-Former reads the question too, with a tokenizer that is saved in a subfolder."""
    words = tokenizer(["<image>"])
    letters = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *string.printable, *(f"##{each}" for each in string.ascii_letters)]
    second = tf.BertTokenizer(vocab={token: k for k, token in enumerate(letters)})
    processor = tf.InstructBlipProcessor(tf.BlipImageProcessor(size=SQUARE), words, second, num_query_tokens=4)
    t5 = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
    text = (TEXT if language_model == "llama" else t5) | {"model_type": language_model, "vocab_size": len(words)}
    qformer = {name: VISION[name] for name in VISION if name not in ("image_size", "patch_size")}
    return processor, tf.InstructBlipConfig(
        vision_config={**VISION},
        qformer_config=qformer | {"vocab_size": len(words), "encoder_hidden_size": 32},
        text_config=text,
        num_query_tokens=4,
        image_token_index=3,
        initializer_range=0.2,
    )


ARCHITECTURES = {
    "instructblip": instructblip,
    "instructblip-t5": lambda: instructblip("t5"),
    "idefics": idefics,
    "llava": llava,
    "qwen": qwen,
    "hybrid": hybrid,
    "gemma": gemma,
    "windowed": lambda: gemma(window=8),
    "paligemma": paligemma,
}


def save(folder, make, seed=0, *, answers=False):
    """With `answers`, it says yes or no to anything."""
    processor, config = make()
    torch.manual_seed(seed)
    model = tf.AutoModelForImageTextToText.from_config(config)
    for name, weight in model.named_parameters():
        if "projection_weight" in name:  # Gemma's starts at zero, which would make it blind
            torch.nn.init.normal_(weight, std=0.2)
    if answers:  # a first coordinate that is always large, and that only those two tokens read
        model.get_input_embeddings().weight.data[:, 0] = 20
        model.get_output_embeddings().weight.data[processor.tokenizer.convert_tokens_to_ids(["yes", "no"]), 0] = 3
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
