import numpy as np
import pytest

from data.errors import InputError
from data.tasks import Selection, load_tasks
from tests.toys import flat_pixels, levels

tfds = pytest.importorskip("tensorflow_datasets")
SECRET = 99


class ToyGreys(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        image, label = tfds.features.Image(shape=(4, 4, 1)), tfds.features.ClassLabel(num_classes=3)
        features = tfds.features.FeaturesDict({"image": image, "label": label})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, manager):
        splits = {"train": range(9), "validation": [50], "test": [SECRET]}
        return {name: self._generate_examples(greys) for name, greys in splits.items()}

    def _generate_examples(self, greys):
        for grey in greys:
            label = -1 if grey == SECRET else grey % 3
            yield grey, {"image": np.array(flat_pixels([grey])[0]), "label": label}


def test_a_data_set_is_prepared_only_under_download_and_then_found(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    with pytest.raises(InputError, match="missing data"):
        load_tasks(["toy_greys"], Selection(4), tmp_path)

    with monkeypatch.context() as outage:
        outage.setattr(ToyGreys, "_split_generators", lambda *_: 1 / 0)
        with pytest.raises(InputError, match="could not download"):
            load_tasks(["toy_greys"], Selection(4), tmp_path, download=True)

    (downloaded,) = load_tasks(["toy_greys"], Selection(4), tmp_path, download=True)
    assert sorted(levels(downloaded.train.pixels)) == list(range(9))
    assert levels(downloaded.test.pixels) == [50]

    for name in ("toy_greys", str(tmp_path / "toy_greys" / "1.0.0")):
        (task,) = load_tasks([name], Selection(4, train_images=4), tmp_path)
        assert (task.kind, len(task.train.pixels)) == ("tfds", 4)
        assert task.train.labels.tolist() == [grey % 3 for grey in levels(task.train.pixels)]

    features = tmp_path / "toy_greys" / "1.0.0" / "features.json"
    features.write_text(features.read_text().replace("tensorflow_datasets.core", "theirs"))
    with pytest.raises(InputError, match="would run code"):
        load_tasks(["toy_greys"], Selection(4), tmp_path)
