"""What a DiT is made of, as data. Imports no torch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta

from zoo.plugin import Training

Sampler = Literal["dpmpp", "unipc", "ddim", "ddpm"]
Spacing = Literal["spread", "leading", "trailing", "quadratic", "compact"]

MOST_FITTED = 16  # steps

_Channels = Annotated[int, Meta(ge=1, le=2048)]
_Beta = Annotated[float, Meta(gt=0, lt=1)]


@dataclass(frozen=True)
class VAEConfig:
    """A KL auto-encoder. The defaults are Stable Diffusion's."""

    widths: Annotated[tuple[_Channels, ...], Meta(min_length=1, max_length=6)] = (
        128,
        256,
        512,
        512,
    )
    layers: Annotated[int, Meta(ge=1, le=8)] = 2
    groups: _Channels = 32
    scale: Annotated[float, Meta(gt=0)] = 0.18215

    def __post_init__(self) -> None:
        if any(width % self.groups for width in self.widths):
            raise ValueError("every VAE width must be a multiple of its groups")


@dataclass(frozen=True)
class FittedStep:
    """A step of a sampler that was fitted to one model: the next x is the weighted sum."""

    timestep: Annotated[int, Meta(ge=0)]
    guidance: float  # its share of the guidance that was asked for, beyond 1
    weights: tuple[float, float, float, float]  # of x, and of this and the last two estimates of x0


@dataclass(frozen=True)
class DiTConfig:
    """The network, its noise schedule, and the sampling defaults that suit its weights."""

    labels: Annotated[tuple[str, ...], Meta(min_length=1, max_length=100_000)]
    depth: Annotated[int, Meta(ge=1, le=64)]
    hidden_size: Annotated[int, Meta(ge=4, le=4096, multiple_of=4)]
    num_heads: Annotated[int, Meta(ge=1)]
    patch_size: Annotated[int, Meta(ge=1, le=64)]
    input_size: Annotated[int, Meta(ge=1, le=512)] = 32  # side of the latents, or of the pixels
    in_channels: Annotated[int, Meta(ge=1, le=64)] = 4
    prediction: Literal["noise", "velocity"] = "noise"  # velocity is alpha noise - sigma x0
    learn_sigma: bool = True
    null_class: bool = True  # False: it was trained without label dropout, and cannot be guided
    vae: VAEConfig | None = VAEConfig()  # None: the model works on pixels

    # The authors' values. diffusers computes with 127 and 1e-5.
    frequency_divisor: Annotated[int, Meta(ge=1, le=10**6)] = 128
    mlp_norm_eps: Annotated[float, Meta(gt=0)] = 1e-6

    timesteps: Annotated[int, Meta(ge=2, le=10_000)] = 1000
    beta_start: _Beta = 1e-4  # both ends are for 1000 timesteps, and scale with 1000 / timesteps
    beta_end: _Beta = 0.02

    sampler: Sampler = "dpmpp"
    sampler_steps: Annotated[int, Meta(ge=2)] | None = None  # None: the sampler's usual count
    spacing: Spacing | None = None  # None: the sampler's usual spacing
    guidance: Annotated[float, Meta(ge=0, le=100)] = 4.0
    guided_channels: Annotated[int, Meta(ge=1)] = 3  # the authors guide three; diffusers, all
    fitted_steps: Annotated[tuple[FittedStep, ...], Meta(max_length=MOST_FITTED)] = ()

    def __post_init__(self) -> None:
        if self.hidden_size % self.num_heads:
            raise ValueError("hidden_size must be a multiple of num_heads")
        if self.input_size % self.patch_size:
            raise ValueError("input_size must be a multiple of patch_size")
        if (self.input_size // self.patch_size) ** 2 * self.hidden_size > 2**27:
            raise ValueError("the tokens times hidden_size must be at most 134,217,728")
        if self.vae is None and self.in_channels not in (1, 3):
            raise ValueError("without a VAE, in_channels must be 1 (grey) or 3 (colour)")
        if max(self.beta_start, self.beta_end) * 1000 >= self.timesteps:
            raise ValueError("too few timesteps: a beta would reach 1")
        if self.sampler_steps is not None and self.sampler_steps > self.timesteps:
            raise ValueError("sampler_steps cannot exceed timesteps")
        visited = [self.timesteps, *(step.timestep for step in self.fitted_steps)]
        if len(visited) == 2 or any(later >= t for t, later in pairwise(visited)):
            raise ValueError("fitted_steps needs two or more timesteps, each below the last")

    @property
    def latent_shape(self) -> tuple[int, int, int]:
        return self.in_channels, self.input_size, self.input_size

    @property
    def image_size(self) -> int:
        return self.input_size << (len(self.vae.widths) - 1 if self.vae else 0)

    @property
    def image_channels(self) -> int:
        return 3 if self.vae else self.in_channels


@dataclass(frozen=True)
class DiTTraining(Training):
    flip: bool = True  # mirror half of the pictures
    label_dropout: Annotated[float, Meta(ge=0, le=1)] = 0.1

    # "log-normal": log(sigma / alpha) is normal, but for a tenth of the draws, which are uniform.
    timestep_distribution: Literal["uniform", "log-normal"] = "uniform"
    noise_mean: Annotated[float, Meta(ge=-10, le=10)] = 0.4
    noise_deviation: Annotated[float, Meta(gt=0, le=10)] = 1.1
