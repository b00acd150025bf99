"""OCM's networks, as tables of layers."""

from dataclasses import replace

from models.networks import Block, Network


def _dense(units: int, activation: str = "linear") -> Block:
    return Block("dense", units, activation, initializer="glorot")


def _picture(image_size: int, channels: int, activation: str) -> Block:
    return replace(_dense(channels, activation), kind="grid", side=image_size)


def density_network(image_size: int = 28, binarised: bool = True) -> Network:
    """§H.1: the VAE for grey images. Unless they are binarised, its loss is the squared error."""
    latent, output = 50, "linear" if binarised else "sigmoid"
    blocks = {
        "encoder_trunk": (_dense(200, "tanh"),),
        "encoder_head": (_dense(200, "tanh"), _dense(2 * latent)),
        "decoder_trunk": (_dense(200, "tanh"),),
        "decoder_head": (_dense(200, "relu"), _picture(image_size, 1, output)),
    }
    likelihood = "bernoulli" if binarised else "squared_error"
    return Network(
        (image_size, image_size, 1), (0.0, 1.0), latent, blocks, False, likelihood, "exp"
    )


def colour_network(image_size: int = 32, width: float = 1.0) -> Network:
    """§H.1: the dense VAE for colour images. `width` scales its layers, to no fewer than 200."""
    latent = 200

    def hidden(*counts: int) -> tuple[Block, ...]:
        return tuple(_dense(max(latent, round(count * width)), "leaky_relu") for count in counts)

    blocks = {
        "encoder_trunk": hidden(2000, 1500, 1000),
        "encoder_head": (*hidden(600, 300, 200), _dense(2 * latent)),
        "decoder_trunk": hidden(200, 300, 600),
        "decoder_head": (*hidden(1000, 1500, 2000), _picture(image_size, 3, "sigmoid")),
    }
    return Network((image_size, image_size, 3), (0.0, 1.0), latent, blocks, batch_norm=False)


def shallow_network(image_size: int = 32) -> Network:
    """Ours, for a CPU: the colour VAE with one hidden layer on each side, for its six."""
    network, hidden = colour_network(image_size), _dense(300, "leaky_relu")
    blocks = {
        "encoder_trunk": (Block("centre", 3), hidden),
        "encoder_head": network.blocks["encoder_head"][-1:],
        "decoder_trunk": (hidden,),
        "decoder_head": network.blocks["decoder_head"][-1:],
    }
    return replace(network, blocks=blocks)


def beside_classifier(network: Network, layers: str, classes: int, width: float) -> Network:
    """§H.2: every component has a whole classifier of its own, so it is all head."""
    if layers == "resnet":
        hidden = _slim_resnet(width)
    else:
        hidden = [_dense({"dense_400": 400, "dense_100": 100}[layers], "relu")] * 2
    head = (*hidden, _dense(classes))
    blocks = {**network.blocks, "classifier_trunk": (), "classifier_head": head}
    batch_norm = network.batch_norm or layers == "resnet"
    return replace(network, blocks=blocks, kind="beside", classes=classes, batch_norm=batch_norm)


def _slim_resnet(width: float) -> list[Block]:
    first, *later = (max(1, round(count * width)) for count in (20, 40, 80, 160))
    stages = [(first, 1), (first, 1), *((units, stride) for units in later for stride in (2, 1))]
    return [
        Block("convolution", first, "relu", normalised=True),
        *(Block("residual", units, stride=stride) for units, stride in stages),
        Block("average", later[-1]),
    ]
