"""Makes the network and the learner that a run's settings describe."""

from dataclasses import fields
from typing import Any

from lifelong_vae.building.scripts import SCRIPTS
from lifelong_vae.engine.engine import Engine
from lifelong_vae.engine.learner import Learner
from lifelong_vae.experiments.settings import Settings
from lifelong_vae.models import gpu_path
from lifelong_vae.models.backbones.backbone import Backbone, Registered
from lifelong_vae.models.backbones.hub import FromHub
from lifelong_vae.models.backbones.patches import Patches
from lifelong_vae.models.backbones.standardiser import Standardiser
from lifelong_vae.models.component import count_parameters
from lifelong_vae.models.inference import Inference
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.models.network import NETWORKS, Network


def build(settings: Settings, mixture: Mixture | None = None) -> Learner:
    """Builds a learner around the given mixture, or else around an untrained one."""
    mixture = untrained_mixture(settings) if mixture is None else mixture
    engine = Engine(mixture, Inference(gpu_memory=gpu_path.memory()))
    return Learner(SCRIPTS[settings.kind].methods[settings.method](settings, engine))


def untrained_mixture(settings: Settings) -> Mixture:
    backbone = backbone_for(settings)
    return Mixture(network_for(settings, features=backbone.width if backbone else 0), settings.seed)


def network_for(settings: Settings, classes: int = 0, features: int = 0) -> Network:
    """Each of the network's fields takes the setting of the same name.

    Without `classes`, a classifier gets the number of classes of its named experiment.
    """
    names = {field.name for field in fields(Network)} & {*settings.stored, "variant", "family"}
    values = {name: getattr(settings, name) for name in names}
    values |= {"features": features, "recipe": settings}
    if settings.has_vectors:  # LIMix's gate on tasks needs a loss that is never negative.
        values["likelihood"] = "gaussian" if settings.kind == "stream" else "squared_error"
    elif settings.objective == "density":
        values["likelihood"] = "bernoulli"
    if settings.objective == "classification":
        values["classes"] = classes or (100 if settings.experiment.endswith("cifar100") else 10)
        values["has_vae"] = settings.generative
        values["batch_norm"] |= values["classifier_layers"] == "resnet"
    elif settings.conditional:
        values["classes"] = classes
    return settings.network_type(**values)


def backbone_for(settings: Settings) -> Backbone | None:
    name, size = settings.backbone, settings.image_size
    if settings.has_vectors:
        return Standardiser(settings.shape.channels if settings.shape else 0)
    if name == "patches":
        return Patches(size, settings.patches, settings.mirror_patches, settings.seed)
    if name in NETWORKS:
        return Registered(NETWORKS[name](image_size=size), settings.seed)
    return FromHub(name, size) if settings.has_backbone else None


def describe(settings: Settings) -> dict[str, Any]:
    """What `--dry_run` prints."""
    parameters = {"one_component": count_parameters([untrained_mixture(settings).grow()])}
    flags = dict(sorted(settings.stored.items()))
    return {**flags, "sources": settings.sources, "parameters": parameters}
