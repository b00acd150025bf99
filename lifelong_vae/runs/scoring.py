"""Scores a trained method, and writes its metrics, figures and report."""

from math import prod

from lifelong_vae.data.errors import warn
from lifelong_vae.data.names import as_text
from lifelong_vae.evaluation.cost import cost
from lifelong_vae.methods.method import Method
from lifelong_vae.models.component import count_parameters
from lifelong_vae.objectives.job import Job
from lifelong_vae.reports import figures, pictures, plots, report, tables
from lifelong_vae.runs.folder import RunFolder, write_json, write_text
from lifelong_vae.training.trainer import Progress


@figures.styled()
def score_and_report(
    job: Job, folder: RunFolder, method: Method, progress: Progress
) -> report.Section:
    print("Evaluating", flush=True)
    scores, drawn = job.evaluate(method, progress.history)
    job.keep_scores(folder.metrics, scores)
    mixture = method.mixture
    parameters = {"model": count_parameters(mixture.components)}
    parameters["model"] += sum(prod(w.shape) for w in method.own_weights(mixture.components[-1]))
    if "student" in mixture.companions:
        parameters["student"] = count_parameters([mixture.companions["student"]])
    images = sum(job.sizes) // max(1, getattr(job.settings, "shuffled_passes", 0))
    metrics = {
        **({"scored_on": "validation"} if job.settings.validation else {}),
        **({"given": job.settings.advantages} if job.settings.advantages else {}),
        "components": len(mixture.components),
        "parameters": parameters,
        "updates": progress.updates,
        "train_seconds": round(progress.seconds, 1),
        "cost": cost(method, progress.flops, job.backbone, images),
        **scores,
        "trivial": job.trivial(),
    }
    write_json(folder.metrics, metrics)
    if len(names := tables.task_names(metrics)) > 1:
        for score, matrix in metrics.get("forgetting", {}).items():
            drawn["forgetting"] = plots.task_matrix(matrix, names, score)
    figures.save({"data": pictures.sources(job.pictured), **drawn}, folder.figures)
    title, stored = job.settings.title, folder.read_config()
    summaries = {as_text(task.source): task.summary for task in job.tasks}
    section = report.Section(title, stored, metrics, folder.figures, progress.history, summaries)
    write_text(folder.report, report.render([section]))
    print(f"\n{tables.as_text(section.title, metrics)}", flush=True)
    print(f"\nReport: {as_text(str(folder.report))}", flush=True)
    if shortfall := tables.shortfall(metrics):
        warn(shortfall)
    return section
