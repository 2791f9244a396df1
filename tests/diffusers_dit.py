"""A small DiT pipeline in diffusers, with random weights."""

import json

import torch
from diffusers import AutoencoderKL, DDIMScheduler, DiTPipeline, DiTTransformer2DModel

from zoo.testing import randomise


def pipeline(classes=1000):
    transformer = DiTTransformer2DModel(
        num_attention_heads=2,
        attention_head_dim=8,
        out_channels=8,
        num_layers=2,
        sample_size=8,
        num_embeds_ada_norm=classes,
    )
    blocks = randomise(transformer).transformer_blocks
    for block in blocks[1:]:  # as in the converted release
        block.norm1.emb.load_state_dict(blocks[0].norm1.emb.state_dict())
    vae = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 2,
        up_block_types=["UpDecoderBlock2D"] * 2,
        block_out_channels=[8, 16],
        norm_num_groups=4,
    )
    made = DiTPipeline(transformer.eval(), randomise(vae).eval(), DDIMScheduler(clip_sample=False))
    made.set_progress_bar_config(disable=True)
    return made


def save_as_in_2023(made, folder):
    """The official layout: pickles, the old class name, and the VAE's old attention names."""
    made.save_pretrained(folder, safe_serialization=False)
    path = folder / "transformer" / "config.json"
    config = json.loads(path.read_text()) | {"_class_name": "Transformer2DModel"}
    path.write_text(json.dumps({k: v for k, v in config.items() if k != "norm_eps"}))
    path = folder / "vae" / "config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps({k: v for k, v in config.items() if k != "scaling_factor"}))
    weights = made.vae.state_dict()
    for new, old in {
        "to_q": "query",
        "to_k": "key",
        "to_v": "value",
        "to_out.0": "proj_attn",
    }.items():
        weights = {key.replace(new, old): tensor for key, tensor in weights.items()}
    torch.save(weights, folder / "vae" / "diffusion_pytorch_model.bin")
    return folder
