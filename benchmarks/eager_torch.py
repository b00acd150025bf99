"""The same networks and losses in eager PyTorch, with its default Adam."""

from math import log, prod

import torch
from torch import Tensor, nn

from benchmarks.workloads import BATCH, SCORED_AT_ONCE, Work, Workload, layer_shapes
from models.networks import TRUNKS, VAE, Block

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_ACTIVATIONS = {
    "linear": nn.Identity(),
    "relu": nn.ReLU(),
    "leaky_relu": nn.LeakyReLU(0.2),
    "tanh": nn.Tanh(),
    "sigmoid": nn.Sigmoid(),
}

Vae = dict[str, nn.Module]


def prepare(workload: Workload) -> Work:
    network, first = workload.network, _vae(workload)
    pixels = torch.from_numpy(workload.pixels()).permute(0, 3, 1, 2).contiguous().to(_DEVICE)

    def batch(size: int) -> Tensor:
        images = network.from_pixels(pixels[torch.randperm(len(pixels))[:size]].float())
        return torch.bernoulli(images) if network.likelihood == "bernoulli" else images

    if workload.scoring:
        return lambda: len(_losses(first, workload, batch(SCORED_AT_ONCE)).cpu())

    trunks = {name: part for name, part in first.items() if name in TRUNKS}
    learners = [_vae(workload) | trunks for _ in range(2)] if workload.later_task else [first]
    adams = [
        torch.optim.Adam(nn.ModuleDict(vae).parameters(), 1e-4, (0.5, 0.999)) for vae in learners
    ]

    def work() -> int:
        images = batch(BATCH)
        for number, (vae, adam) in enumerate(zip(learners, adams, strict=True)):
            if number:
                codes = 2 * torch.rand(workload.replayed, network.latent, device=_DEVICE) - 1
                with torch.no_grad():
                    images = torch.cat([_decode(first, codes), images[len(codes) :]])
            adam.zero_grad()
            loss = _losses(vae, workload, images).mean()
            loss.backward()
            adam.step()
        loss.item()
        return 1

    return work


def _vae(workload: Workload) -> Vae:
    vae = {name: nn.Sequential() for name in VAE}
    for name, block, before, after in layer_shapes(workload.network):
        vae[name].extend(_layers(block, before, after))
    return {
        name: part.eval().requires_grad_(name in workload.learning).to(_DEVICE)
        for name, part in vae.items()
    }


def _layers(block: Block, before: tuple[int, ...], after: tuple[int, ...]) -> list[nn.Module]:
    shared = (before[-1], block.units, block.kernel, block.stride, block.kernel // 2)
    if block.kind == "convolution":
        layers = [nn.Conv2d(*shared)]
    elif block.kind == "transposed":
        layers = [nn.ConvTranspose2d(*shared, output_padding=block.stride - 1)]
    else:
        layers = [nn.Flatten(), nn.Linear(prod(before), prod(after))]
    if block.kind == "grid":
        layers.append(nn.Unflatten(1, (block.units, block.side, block.side)))
    if block.normalised:
        layers.append(nn.BatchNorm2d(block.units))
    return [*layers, _ACTIVATIONS[block.activation]]


def _decode(vae: Vae, codes: Tensor) -> Tensor:
    return vae["decoder_head"](vae["decoder_trunk"](codes))


def _losses(vae: Vae, workload: Workload, images: Tensor) -> Tensor:
    network = workload.network
    mean, spread = vae["encoder_head"](vae["encoder_trunk"](images)).chunk(2, -1)
    scale = spread.exp() if network.spread == "exp" else nn.functional.softplus(spread)
    noise = torch.randn(workload.draws, *mean.shape, device=_DEVICE)
    codes = mean + scale * noise
    outputs = _decode(vae, codes.flatten(0, 1)).reshape(workload.draws, len(images), -1)
    targets = images.flatten(1).expand_as(outputs)
    if network.likelihood == "bernoulli":
        misfit = nn.functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
    else:
        misfit = nn.functional.mse_loss(outputs, targets, reduction="none")
    if workload.scoring:
        log_ratio = ((noise**2 - codes**2) / 2 + scale.log()).sum(-1)
        return log(workload.draws) - (log_ratio - misfit.sum(-1)).logsumexp(0)
    return misfit.sum(-1).mean(0) + ((mean**2 + scale**2 - 1) / 2 - scale.log()).sum(-1)
