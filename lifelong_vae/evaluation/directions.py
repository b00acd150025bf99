"""Which way each score points, and when two values of it can be compared."""

_HIGHER_IS_BETTER = {
    *("accuracy", "routing_accuracy", "anytime_accuracy", "worst_case_accuracy"),
    *("backward_transfer", "forward_transfer", "inception_score"),
    *("sample_precision", "sample_recall"),
    *("log_likelihood", "log_likelihood_mixture", "elbo"),
    *("ssim", "ssim_standard", "psnr", "psnr_standard"),
}
_LOWER_IS_BETTER = {
    *("mse", "mse_per_pixel", "mse_at_zero", "kl", "fid", "mean_forgetting"),
    *("sample_fid", "sample_kid"),
    *("cost", "memory", "parameters", "components", "updates"),
}
_FREE_OF_PIXELS = ("accuracy", "cost", "memory", "parameters", "components", "updates")
_UNITS = {
    "elbo": ("likelihood", "kl_weight"),
    "log_likelihood": ("test_draws",),
    "log_likelihood_mixture": ("test_draws",),
    "fid": ("extractor",),
    "inception_score": ("extractor",),
    "sample_kid": ("extractor",),
    **dict.fromkeys(
        ["sample_fid", "sample_precision", "sample_recall"], ("extractor", "sample_images")
    ),
}


def direction(score: str) -> int:
    """1 if higher is better, −1 if lower is, and 0 for a number that ranks nothing."""
    name = _bare(score)
    return (name in _HIGHER_IS_BETTER) - (name in _LOWER_IS_BETTER)


def settings_behind_units(score: str, objective: str) -> tuple[str, ...]:
    """The settings that two runs must share for their values of that score to be comparable."""
    name = _bare(score)
    if objective == "classification" or name in _FREE_OF_PIXELS:
        return ()
    return "image_size", "resize", *_UNITS.get(name, ())


def _bare(score: str) -> str:
    """`cost.train_flops` is a cost, and `per_task_routing.accuracy` an accuracy."""
    return score.removeprefix("per_task_routing.").partition(".")[0]
