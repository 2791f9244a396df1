"""How a DF-GAN trains: the encoders first, then the discriminator and the generator in turn."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import torch
from torch import nn
from torch.nn import functional as F
from torch.optim import Optimizer

from zoo.plugin import ZooError
from zoo.plugin.training import Batch, Objective, Pretraining, Recipe, optimizers
from zoo.plugin.vision import SMALL_UP_TO
from zoo.plugin.weights import fill
from zoo_dfgan.batches import Batches
from zoo_dfgan.config import DFGANConfig, DFGANTraining
from zoo_dfgan.contest import Contest, PaperContest, ProjectedContest
from zoo_dfgan.damsm import DAMSM, load_released_text, pretraining, released_image_encoder
from zoo_dfgan.data import open_data
from zoo_dfgan.data.captioned import Captioned
from zoo_dfgan.data.words import Words
from zoo_dfgan.discriminator import Discriminator
from zoo_dfgan.generator import DFGAN
from zoo_dfgan.image_encoders import DINOv2Encoder, FrozenFeatures, InceptionEncoder, SmallEncoder
from zoo_dfgan.importing import read_discriminator
from zoo_dfgan.projected import ProjectedDiscriminator
from zoo_dfgan.signature import caption_input
from zoo_dfgan.starting import check_changes, starting_point
from zoo_dfgan.text import TextEncoder

_PREVIEWS = 16


def _encoders(
    module: DFGAN,
    training: DFGANTraining,
    data: Captioned,
    known: int,
    features: FrozenFeatures | None,
) -> tuple[DAMSM, bool]:
    """The pair, and whether it needs pre-training. Of a parent, only new words are trained."""
    config, size = module.config, module.config.text_size
    fresh, grown = not known, 0 < known < len(config.vocabulary)
    usual = "small" if config.image_size <= SMALL_UP_TO else "inception"
    kind = training.image_encoder.replace("auto", "dinov2" if features else usual)
    folder = Path(training.encoders).expanduser() if training.encoders else None
    if folder := folder or (data.encoders if kind == "inception" and not grown else None):
        text = module.text if fresh else TextEncoder(config)
        load_released_text(text, folder)
        if all(map(torch.equal, text.parameters(), module.text.parameters())):
            return DAMSM(module.text, released_image_encoder(folder, size)), False
        if training.encoders:
            raise ZooError(f"The text encoder in {folder} is not this model's.")
    if not (fresh or grown or training.needs_image_encoder):
        return DAMSM(module.text, SmallEncoder(size)), False  # which nothing calls
    module.text.requires_grad_(fresh)
    if grown:
        table = module.text.embedding.weight.requires_grad_()
        table.register_hook(lambda rows: torch.cat([0 * rows[:known], rows[known:]]))
    if features and kind == "dinov2":
        return DAMSM(module.text, DINOv2Encoder(size, features)), True
    return DAMSM(module.text, (SmallEncoder if kind == "small" else InceptionEncoder)(size)), True


def _optimizers(network: nn.Module, training: DFGANTraining, rate: float) -> list[Optimizer]:
    """`muon_rate` is the generator's, and the discriminator's is in the same proportion."""
    muon_rate, momentum = training.muon_rate * rate / training.learning_rate, training.momentum
    hidden = {
        name
        for name, weight in network.named_parameters()
        if weight.requires_grad and min(len(weight), weight[0].numel()) >= 16 and "fc." not in name
    }
    own = replace(training, learning_rate=rate, muon_rate=muon_rate)
    return optimizers(network, own, hidden.__contains__, (momentum, 0.9), momentum)


def recipe(
    config: DFGANConfig, training: DFGANTraining, data: str, start: DFGAN | None, scratch: Path
) -> Recipe:
    projected = training.critic == "projected"
    if training.batch_size < 2:
        raise ZooError("A DF-GAN needs a batch_size of at least 2.")
    if start is not None:
        check_changes(config, start.config)
    training = replace(training, new_words=training.new_words and not training.encoders)
    words = Words.to_train(caption_input(config), training, fresh=start is None)
    pictures = open_data(data, words, config.image_size, training=True, scratch=scratch)
    module = starting_point(config, training, pictures, start)
    config = module.config
    critic = (ProjectedDiscriminator if projected else Discriminator)(config)
    if training.discriminator:
        path = Path(training.discriminator).expanduser()
        fill(critic, read_discriminator(path), path)
    features = None
    if projected or training.image_encoder == "dinov2":
        features = FrozenFeatures(config.image_size)
    known = len(start.config.vocabulary) if start else 0
    damsm, untrained = _encoders(module, training, pictures, known, features)
    contest: Contest
    if projected and features:
        contest = ProjectedContest(module, critic, damsm, training, features)
    else:
        contest = PaperContest(module, critic, damsm, training)
    batches = Batches(pictures, caption_input(config))
    each, on_gpu = 2 if training.fake_loss else 1, torch.cuda.is_available()

    def batch(indices: Sequence[int]) -> Batch:
        noise = torch.randn(len(indices), config.noise_size).repeat(each, 1)
        drawn = batches(indices, each) | {"noise": noise}
        if on_gpu:  # where a replay needs one shape
            tokens = drawn["tokens"]
            drawn["tokens"] = F.pad(tokens, (0, config.max_words - tokens.shape[1]))
        return drawn

    def damsm_rate(step: int) -> float:
        return max(0.1, 0.98 ** (step * training.damsm_batch_size // pictures.size))

    random = Random(0)
    shown = pictures.draw(range(0, pictures.size, -(-pictures.size // _PREVIEWS)), random)
    painter = contest.painter
    return Recipe(
        config=config,
        module=module,
        objectives=[
            Objective(
                critic,
                contest.discriminator_loss,
                _optimizers(critic, training, training.discriminator_rate),
                compilable=projected,
            ),
            Objective(
                painter,
                contest.generator_loss,
                _optimizers(painter, training, training.learning_rate),
            ),
        ],
        size=pictures.size,
        batch=batch,
        fingerprint=pictures.fingerprint,
        preview=[" ".join(batches.words(example.captions[0], random)) for example in shown],
        pretraining=Pretraining(
            pretraining(damsm, training.damsm_rate),
            min(training.damsm_steps, training.steps) if untrained else 0,
            training.damsm_batch_size,
            damsm_rate,
        ),
        frozen=[features] if features else [],
        prefetch=True,
        replayable=True,
    )
