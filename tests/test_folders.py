"""Folders of images as people really keep them."""

import os
import struct
import unicodedata
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from data.errors import InputError
from data.image_files import decode
from data.labels import number_classes
from data.sources import is_paired
from tests.toys import levels, load, random_pixels, save_image

COLOUR = random_pixels(1, 12, 3)[0, :8]
GREY = COLOUR[..., 0]


def greys_in(folder, *names):
    """Each file is one grey: its place among the names."""
    for level, name in enumerate(names):
        save_image(folder / name, np.full((4, 4), level, "u1"))
    return folder


def turned():
    image, exif = Image.fromarray(np.rot90(COLOUR)), Image.Exif()
    exif[0x0112] = 6
    return image, {"exif": exif}


def transparent():
    opaque = np.dstack([COLOUR, np.full_like(GREY, 255)])
    opaque[0] = 0
    return Image.fromarray(opaque), {}


def with_palette():
    image = Image.fromarray(np.arange(96, dtype="u1").reshape(8, 12))
    image.putpalette(COLOUR.tobytes())
    return image, {}


@pytest.mark.parametrize(
    ("name", "stored", "twin"),
    [
        ("a.BMP", (Image.fromarray(COLOUR), {}), COLOUR),
        ("a.webp", (Image.fromarray(COLOUR), {"lossless": True}), COLOUR),
        ("a.png", turned(), COLOUR),
        ("a.tiff", turned(), COLOUR),
        ("a.png", with_palette(), COLOUR),
        ("a.TIF", (Image.fromarray(COLOUR).convert("CMYK"), {}), COLOUR),
        ("a.png", transparent(), np.concatenate([np.full((1, 12, 3), 255), COLOUR[1:]])),
        ("a.png", (Image.fromarray(GREY).convert("LA"), {}), GREY[..., None]),
        ("a.png", (Image.fromarray(GREY * np.uint16(257)), {}), GREY[..., None]),
        ("a.tif", (Image.fromarray((GREY * np.uint16(257)).astype(">u2")), {}), GREY[..., None]),
        ("a.tif", (Image.fromarray(GREY * np.int32(257)), {}), GREY[..., None]),
        ("a.tif", (Image.fromarray(GREY / np.float32(255)), {}), GREY[..., None]),
    ],
)
def test_a_file_decodes_to_its_plain_twin(name, stored, twin, tmp_path):
    image, options = stored
    image.save(tmp_path / name, **options)
    assert (decode(tmp_path / name) == twin).all()


def test_a_cmyk_photograph_on_its_side(tmp_path):
    smooth = np.broadcast_to(
        np.arange(64, dtype="u1")[None, :, None] * np.uint8([4, 2, 1]), (32, 64, 3)
    )
    Image.fromarray(np.rot90(smooth)).convert("CMYK").save(
        tmp_path / "a.JPG", quality=100, **turned()[1]
    )
    assert np.abs(decode(tmp_path / "a.JPG").astype(int) - smooth).max() <= 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_turns_as_pillow_turns_it(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOUR).save(path := tmp_path / "a.png", exif=exif)
    assert np.array_equal(decode(path), ImageOps.exif_transpose(Image.open(path)))


def test_a_mistyped_exif_tag_does_not_stop_the_turn(tmp_path):
    orientation = struct.pack("<HHII", 0x0112, 3, 1, 6)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution_as_text + bytes(4)
    turned()[0].save(tmp_path / "a.png", exif=exif)
    assert (decode(tmp_path / "a.png") == COLOUR).all()


def test_litter_and_a_wrapping_folder_change_nothing(tmp_path):
    names = [f"{kind}/{number}.png" for kind in ("cat", "dog") for number in range(5)]
    clean = load(greys_in(tmp_path / "clean", *names), tmp_path)
    messy = greys_in(tmp_path / "messy" / "my photos", *names)
    greys_in(messy, "cat/.ipynb_checkpoints/0.png", "../__MACOSX/cat/0.png", "dog/._0.png")
    for name in ("about/notes.txt", "test/README.md", "cat/.DS_Store", "cat/Thumbs.db"):
        (messy / name).parent.mkdir(exist_ok=True)
        (messy / name).write_text("not an image")
    for found in (load(messy, tmp_path), load(messy.parent, tmp_path)):
        assert found.train.class_names == ("cat", "dog")
        for ours, twin in ((found.train, clean.train), (found.test, clean.test)):
            assert (ours.sha256, ours.labels_sha256) == (twin.sha256, twin.labels_sha256)


def test_equal_names_share_an_output(tmp_path):
    apart, latin = unicodedata.normalize("NFD", "été"), os.fsdecode(b"\xe9")
    first = greys_in(tmp_path / "a", "train/été/0.png", "train/猫/0.png", f"test/{apart}/0.png")
    second = greys_in(tmp_path / "b", "train/猫/0.png", f"train/{latin}/0.png", "test/猫/0.png")
    train, test, classes = number_classes([load(each, tmp_path) for each in (first, second)])
    assert [[classes[label][1] for label in each] for each in (*train, *test)] == [
        ["été", "猫"],
        ["猫", "\\xe9"],
        ["été"],
        ["猫"],
    ]


def test_a_corrupt_image_is_named_or_skipped(tmp_path, capsys):
    clean = load(greys_in(tmp_path, *(f"{number}.png" for number in range(1, 9))), tmp_path)
    (tmp_path / "0 torn.png").write_bytes((tmp_path / "1.png").read_bytes()[:45])
    with pytest.raises(InputError, match=r"0 torn\.png.*--skip_unreadable"):
        load(tmp_path, tmp_path)
    assert not is_paired(str(tmp_path), tmp_path)
    assert load(tmp_path, tmp_path, skip_unreadable=True).train.sha256 == clean.train.sha256
    assert "0 torn.png" in capsys.readouterr().err


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side, tmp_path):
    small = (greys_in(tmp_path, "a.png") / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    (tmp_path / "a.png").write_bytes(
        small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    )
    with pytest.raises(InputError, match=r"a\.png has more than 250,000,000 pixels"):
        decode(tmp_path / "a.png")


def test_a_set_that_cannot_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"5,000 images of 100000×100000 .* half of this machine"):
        load("mnist_sample", tmp_path, 100_000)


def test_a_folder_gives_classes_and_ignores_what_is_not_an_image(tmp_path):
    for name, level in (("train/b/1.PNG", 20), ("train/a/é 2.bmp", 10), ("test/b/3.png", 30)):
        save_image(tmp_path / name, np.full((9, 6), level, "u1"))
    for name in ("train/a/._1.png", "train/notes.txt"):
        (tmp_path / name).write_text("not an image")
    task = load(tmp_path, tmp_path)
    assert (levels(task.train.pixels), task.train.labels.tolist()) == ([10, 20], [0, 1])
    assert (levels(task.test.pixels), task.test.labels.tolist()) == ([30], [1])


def test_numbered_classes_keep_their_numbers_beside_a_stray_image(tmp_path):
    for number in range(11):
        save_image(tmp_path / f"Training/{number}/a.png", np.full((4, 4), number, "u1"))
    for name in ("Training/preview.png", "Test/0/b.png"):
        save_image(tmp_path / name, np.full((4, 4), 99, "u1"))
    train = load(tmp_path, tmp_path).train
    expected = {99: -1, **{number: number for number in range(11)}}
    assert dict(zip(levels(train.pixels), train.labels, strict=True)) == expected


def test_a_test_folder_is_never_taken_for_a_class(tmp_path):
    for name in ("cats/a.png", "test/b.png"):
        save_image(tmp_path / name, np.zeros((4, 4), "u1"))
    with pytest.raises(InputError, match="no train folder"):
        load(tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("names", "train", "test"),
    [
        ("train/train/a/0 train/train/b/0 test/test/b/0", {0: "a", 1: "b"}, {2: "b"}),
        ("set/train/a/0 set/train/b/0 set/test/b/0 preview", {0: "a", 1: "b"}, {2: "b"}),
        ("train/a/0 train/b/0 val/b/0 test/0", {0: "a", 1: "b"}, {2: "b"}),
    ],
)
def test_the_layouts_of_archives_and_competitions(names, train, test, tmp_path):
    task = load(greys_in(tmp_path, *(f"{name}.png" for name in names.split())), tmp_path)
    for images, expected in ((task.train, train), (task.test, test)):
        classes = [images.class_names[label] for label in images.labels]
        assert dict(zip(levels(images.pixels), classes, strict=True)) == expected


def test_a_train_among_vehicles_is_a_class_and_a_link_upwards_adds_nothing(tmp_path):
    greys_in(tmp_path, *(f"{kind}/{n}.png" for kind in ("bus", "train") for n in range(5)))
    (tmp_path / "bus" / "up").symlink_to("..")
    task = load(tmp_path, tmp_path)
    assert task.train.class_names == ("bus", "train")
    assert sorted(levels(task.train.pixels) + levels(task.test.pixels)) == list(range(10))


def test_a_folder_that_goes_unused_is_named(tmp_path, capsys):
    load(greys_in(tmp_path, "train/a/0.png", "train/b/0.png", "extra/0.png"), tmp_path)
    assert "unused: extra" in capsys.readouterr().err
