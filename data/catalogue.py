"""The named sources: where each comes from, and how its publisher lays it out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    home: str
    """Where a user gets it."""
    marker: str | None = None
    """The file or folder by which the publisher's layout is recognised."""
    unpacks_to: str | None = None
    """The folder that the publisher's archive makes, if it is then an ordinary image folder."""
    tfds_name: str | None = None
    tfds_inverted: bool = False
    tfds_manual: bool = False
    """TFDS can prepare it, but not fetch it."""
    crop: int | None = None
    """The side of the centre crop that comes before resizing."""
    test_images: int | None = None
    """The size of the random test set, where the paper does not use a published split."""
    paired: bool = False
    target_on_left: bool = False
    """In pix2pix's side-by-side files."""


EMBEDDED = ("mnist_sample", "fashion_sample")

_CIFAR_HOME = "https://www.cs.toronto.edu/~kriz/cifar.html"
_PIX2PIX_HOME = "https://efrosgans.eecs.berkeley.edu/pix2pix/datasets/"

CATALOGUE = {
    "mnist": Entry("https://yann.lecun.com/exdb/mnist/", tfds_name="mnist"),
    "fashion_mnist": Entry(
        "https://github.com/zalandoresearch/fashion-mnist", tfds_name="fashion_mnist"
    ),
    "omniglot": Entry(
        "https://github.com/brendenlake/omniglot", tfds_name="omniglot", tfds_inverted=True
    ),
    "cifar10": Entry(_CIFAR_HOME, tfds_name="cifar10"),
    "cifar100": Entry(_CIFAR_HOME, tfds_name="cifar100"),
    "tiny_imagenet": Entry(
        "http://cs231n.stanford.edu/tiny-imagenet-200.zip", unpacks_to="tiny-imagenet-200"
    ),
    "svhn": Entry(
        "http://ufldl.stanford.edu/housenumbers/",
        marker="train_32x32.mat",
        tfds_name="svhn_cropped",
    ),
    "celeba": Entry(
        "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html",
        marker="img_align_celeba",
        tfds_name="celeb_a",
        crop=128,
        test_images=10_000,
    ),
    "cacd": Entry(
        "https://bcsiriuschen.github.io/CARC/", marker="CACD2000", crop=250, test_images=10_000
    ),
    "chairs": Entry(
        "https://www.di.ens.fr/willow/research/seeing3Dchairs/",
        marker="rendered_chairs",
        crop=300,
        test_images=1_000,
    ),
    "imagenet": Entry(
        "https://image-net.org/download.php", tfds_name="imagenet2012", tfds_manual=True
    ),
    "maps": Entry(_PIX2PIX_HOME, paired=True, target_on_left=True),
    "facades": Entry(_PIX2PIX_HOME, paired=True, target_on_left=True),
    "edges2shoes": Entry(_PIX2PIX_HOME, paired=True),
    "edges2handbags": Entry(_PIX2PIX_HOME, paired=True),
}

FULL_SIZES = {
    "mnist": (60_000, 10_000),
    "fashion_mnist": (60_000, 10_000),
    "omniglot": (19_280, 13_180),
    "cifar10": (50_000, 10_000),
    "cifar100": (50_000, 10_000),
    "tiny_imagenet": (100_000, 10_000),
    "svhn": (73_257, 26_032),
    "celeba": (192_599, 10_000),
    "cacd": (153_446, 10_000),
    "chairs": (85_366, 1_000),
    "imagenet": (1_281_167, 50_000),
    "maps": (1_096, 1_098),
    "facades": (400, 106),
    "edges2shoes": (49_825, 200),
    "edges2handbags": (138_567, 200),
}
"""The training and test images of each complete set, as we split it."""
