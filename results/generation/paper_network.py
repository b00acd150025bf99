"""Dynamic-OCM with the paper's network and β, trained for about as long as `shift` is.

compare.py gives each flag to every method, so this plugin holds the flags of one method alone.
"""

import lifelong_vae
from lifelong_vae.methods.streams.ocm import DynamicOcm


class WithThePapersNetwork(DynamicOcm):
    class Config(DynamicOcm.Config):
        presets = {"auto": {"network": "colour", "kl_weight": 1.0, "steps_per_batch": 4}}


lifelong_vae.STREAM_METHODS["dynamic_ocm_paper_network"] = WithThePapersNetwork
