"""Folders from an earlier release, from someone else, or damaged.

`format_1/` holds a toy run of each kind, with its data, and an unfinished run, all from c8a47fe.
`later/` is from b3b6e13, on tall images with near-copies. Never rewrite them:
a release that changes the format must migrate them as they are.
"""

import json
import shutil
from dataclasses import replace

import keras
import numpy as np
import pytest

import lifelong_vae
from lifelong_vae.building.scripts import SCRIPTS
from lifelong_vae.data.errors import InputError
from lifelong_vae.experiments.options import Places
from lifelong_vae.results import figures
from lifelong_vae.runs import scoring
from lifelong_vae.runs.continuation import continued
from lifelong_vae.runs.folder import RunFolder
from lifelong_vae.runs.stored_settings import as_begun, stored_settings
from tests.toys import ROOT, Program, train

pytestmark = pytest.mark.slow

KEPT = ROOT / "tests" / "format_1"
KINDS = ["unsupervised", "supervised", "translation", "density", "generation", "classification"]


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "save", lambda *_: None)
    return shutil.copytree(KEPT, tmp_path / "kept")


def evaluate(folder, **options):
    scoring.evaluate([folder], Places(data_dir=folder.parent), None, **options)
    return json.loads((folder / "metrics.json").read_text())


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def edit_checkpoint(folder, change):
    arrays = dict(np.load(path := RunFolder(folder).checkpoint))
    state = json.loads(arrays["state"].tobytes())
    change(state, arrays)
    np.savez(path, **arrays | {"state": np.frombuffer(json.dumps(state).encode(), np.uint8)})


@pytest.mark.parametrize("kind", KINDS)
def test_a_format_1_run_gives_its_scores_and_learns_on(kind, kept):
    recorded, again = json.loads((KEPT / kind / "metrics.json").read_text()), evaluate(kept / kind)
    scores = {name: again["overall"][name] for name in recorded["overall"]}
    assert scores == pytest.approx(recorded["overall"], rel=1e-3, abs=1e-3)
    assert lifelong_vae.load(kept / kind).components == recorded["components"]

    settings = stored_settings(RunFolder(kept / kind))
    new = {"continue_from": str(kept / kind), settings.sources_flag: settings.sources[0]}
    train(continued(SCRIPTS[settings.kind], **new, learning_rate=1e-12), kept / "next")
    # At that rate, weights stay as they were inherited.
    old, later = (lifelong_vae.load(kept / name).mixture for name in (kind, "next"))
    pairs = zip(*(each.components[0].trainable_weights for each in (old, later)), strict=True)
    assert all(np.allclose(before.numpy(), after.numpy(), atol=1e-7) for before, after in pairs)


def test_a_later_format_1_run_keeps_its_split_and_its_crop(kept):
    recorded = json.loads((KEPT / "later/metrics.json").read_text())
    assert evaluate(kept / "later")["tasks"] == recorded["tasks"]
    first = lifelong_vae.load(kept / "later")
    second = lifelong_vae.train(
        continue_from=first.run_dir, stream="bursts", data_dir=kept, run_dir=kept / "next"
    )
    assert second.metrics["tasks"][0]["images"] == recorded["tasks"][0]["images"]
    tall = np.load(kept / "bursts.npz")["x_train"]
    for model in (first, second):
        assert np.array_equal(model.predict_proba(tall), model.predict_proba(tall[:, 2:6]))


def test_an_unfinished_format_1_run_resumes_from_its_default_folder(kept, monkeypatch, capsys):
    monkeypatch.chdir(kept)
    (folder,) = (kept / "unfinished").rename("runs").iterdir()
    edit_config(folder, lambda config: config.update(backend=keras.backend.backend()))
    flags = {"scale": "tiny", "stream": "toy", "data_dir": ".", "objective": "classification"}
    flags |= {"classifier_layers": "dense_100", "image_size": 2, "batch_size": 4}
    model = lifelong_vae.train(**flags, method="reservoir", kernel_width=3.0)
    assert (model.run_dir, "Resuming after 3" in capsys.readouterr().out) == (folder, True)
    # As that release ends it.
    sizes = [np.abs(each).sum() for each in model.mixture.get_weights()]
    assert sum(sizes) == pytest.approx(939.54, abs=0.02)


def test_an_earlier_run_keeps_its_recipe_where_a_later_release_added_a_setting(kept, capsys):
    begun = stored_settings(folder := RunFolder(kept / "density"))
    today = replace(begun, sampled_kl=True)
    assert as_begun(today, folder, chosen=()) == begun
    assert "--nosampled_kl" in capsys.readouterr().err
    assert as_begun(today, folder, chosen=["sampled_kl"]) == today


def test_an_earlier_run_is_never_scored_on_images_that_it_trained_on(kept):
    arrays = dict(np.load(kept / "toy.npz"))
    np.savez(
        kept / "toy.npz",
        **arrays | {"x_train": arrays["x_train"][:2].repeat(len(arrays["x_train"]) // 2, 0)},
    )
    with pytest.raises(InputError, match="trained on copies of its test images"):
        evaluate(kept / "density")
    np.savez(kept / "toy.npz", **arrays, X_test=arrays["x_train"])
    with pytest.raises(InputError, match="this release may split, order or label them in another"):
        evaluate(kept / "density")


def test_a_pickle_in_a_checkpoint_is_not_run(kept):
    program = np.array([Program(str(kept / "ran"))])
    edit_checkpoint(kept / "density", lambda _, arrays: arrays.update({"0": program}))
    with pytest.raises(InputError, match="not a readable checkpoint"):
        lifelong_vae.load(kept / "density")
    assert not (kept / "ran").exists()


def test_a_run_s_own_extractor_is_loaded_only_if_named(kept, monkeypatch, capsys):
    loaded, folder = [], kept / "generation"
    monkeypatch.setattr(
        "lifelong_vae.evaluation.extractors.load_extractor",
        lambda name, *_: loaded.append(name),
    )
    edit_config(folder, lambda config: config["settings"].update(extractor="theirs"))
    assert "fid" in evaluate(folder)["overall"]
    assert (loaded, "--extractor=theirs" in capsys.readouterr().err) == ([], True)
    evaluate(folder, extractor="theirs")
    assert loaded == ["theirs"]


def an_activation_to_import(state, _):
    block = state["mixture"]["network"]["blocks"]["encoder_trunk"][0]
    block["activation"] = {
        "module": "keras.activations",
        "class_name": "function",
        "config": "relu",
    }


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        (edit_checkpoint, an_activation_to_import),
        (edit_checkpoint, lambda state, _: state.pop("method")),
        (edit_checkpoint, lambda state, _: state["weights"].pop()),
        (edit_checkpoint, lambda state, _: state["weights"][0].reverse()),
        (edit_config, lambda config: config.pop("sources")),
        (edit_config, lambda config: config["sources"].clear()),
        (edit_config, lambda config: config.update(settings=[])),
        (edit_config, lambda config: config["settings"].update(epochs="many")),
    ],
)
def test_a_damaged_file_is_named(edit, change, kept):
    edit(kept / "density", change)
    name = "state.npz" if edit is edit_checkpoint else "config.json"
    with pytest.raises(InputError, match=f"{name} is damaged"):
        evaluate(kept / "density")
