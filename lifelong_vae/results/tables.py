"""A run's `metrics.json` as tables, for the terminal and for the report."""

from typing import Any

from matplotlib.ticker import EngFormatter

from lifelong_vae.evaluation.directions import direction
from lifelong_vae.results.page import Table

MEASURES = (
    *("mean_forgetting", "backward_transfer", "forward_transfer"),
    *("anytime_accuracy", "worst_case_accuracy"),
)
_DECIMALS = {"ssim": 3, "ssim_standard": 3, "mse_per_pixel": 4, "sample_kid": 4}


def facts(metrics: dict[str, Any]) -> dict[str, str]:
    score, value, baseline = _against_trivial(metrics)
    lines = {score: f"{value:.2f}, where {metrics['trivial']['name']} has {baseline:.2f}"}
    lines["components"] = str(metrics["components"])
    if "assignments" in metrics:
        lines["assignments"] = str(metrics["assignments"])
    for group in ("parameters", "memory"):
        for name, count in metrics.get(group, {}).items():
            lines[f"{group}, {name.replace('_', '-')}"] = f"{count:,}"
    if "trade_off_index" in metrics:
        lines["trade-off index v"] = f"{metrics['trade_off_index']:.2f}"
    lines |= {key.replace("_", " "): f"{metrics[key]:.2f}" for key in MEASURES if key in metrics}
    for name, value in metrics["cost"].items():
        lines[name.replace("_", " ").replace("flops", "FLOPs")] = with_prefix(value)
    if copying := metrics.get("nearest_training_image"):
        lines["median distance to the nearest training image"] = (
            f"{copying['samples']:.2f} for samples and {copying['test_images']:.2f} for test "
            f"images, on {copying['images']:,} of each"
        )
    lines |= _extractor_facts(metrics)
    effort = f"{metrics['updates']:,} updates, in {metrics['train_seconds']:,.0f} s"
    return {**lines, "the model has had": effort}


def _extractor_facts(metrics: dict[str, Any]) -> dict[str, str]:
    lines, extractor = {}, metrics.get("extractor", {})
    if "images" in extractor:
        caveat = "" if extractor["is_inception"] else "; not comparable with the paper's"
        scores = " and ".join(
            name for name in ("inception_score", "fid") if name in metrics["overall"]
        )
        lines[scores] = f"{extractor['name']} on {extractor['images']:,} images{caveat}"
    if "sample_images" in extractor:
        lines["sample_fid"] = (
            f"{metrics['overall']['sample_fid']:.2f}, where training images have "
            f"{extractor['training_images_fid']:.2f}, by {extractor['name']} on "
            f"{extractor['sample_images']:,} of each"
        )
    for other in metrics.get("other_extractors", ()):
        counts = {"inception_score": "images", "fid": "images", "sample_fid": "sample_images"}
        lines[f"by {other['name']}"] = ", ".join(
            f"{name} {other[name]:.2f} on {other[count]:,} images"
            for name, count in counts.items()
            if name in other
        )
    return lines


def _against_trivial(metrics: dict[str, Any]) -> tuple[str, float, float]:
    """The main score's name, the run's value, and that of the trivial guess."""
    (score,) = metrics["trivial"].keys() - {"name"}
    is_given_the_task = "forgetting" in metrics.get("per_task_routing", {})
    summary = metrics["per_task_routing"] if is_given_the_task else metrics
    return score, summary["overall"][score], metrics["trivial"][score]


def shortfall(metrics: dict[str, Any]) -> str:
    """A warning that the run does not beat the trivial guess, or else an empty string."""
    score, value, baseline = _against_trivial(metrics)
    words = f"this run does not beat {metrics['trivial']['name']}: its {score} is {value:.2f}"
    return "" if direction(score) * (value - baseline) > 0 else f"{words}, against {baseline:.2f}"


def tables(metrics: dict[str, Any]) -> list[Table]:
    result = [scores_table(f"Scores on {metrics.get('scored_on', 'test')} images", metrics)]
    if "sample_fid" in metrics["overall"]:
        result.append(_samples_table(metrics))
    by_task = metrics.get("per_task_routing", {})
    if by_task and metrics["components"] > 1:
        result.append(scores_table("With each task sent whole to one component", by_task))
    elif "forgetting" in by_task:
        result.append(scores_table("Given each image's task", by_task))
    if "soft_routing" in metrics:
        title = "With each image's component drawn by the soft weights of Eq. 28"
        result.append(scores_table(title, metrics["soft_routing"]))
    if "student" in metrics:
        result.append(scores_table("The student", metrics["student"]))
    for score, matrix in metrics.get("forgetting", {}).items():
        names = task_names(metrics)
        rows = [
            [name, *(f"{value:.2f}" for value in values), *[""] * (len(names) - len(values))]
            for name, values in zip(names, matrix, strict=False)
        ]
        result.append(Table(f"Forgetting: each task's {score}", ["after", *names], rows))
    if "analysis" in metrics:
        keys = ["source_risk", "replay_discrepancy", "domain_discrepancy"]
        rows = [
            [row["name"], *(f"{row[key]:.2f}" if key in row else "" for key in keys)]
            for row in metrics["analysis"]
        ]
        result.append(Table("The first task against each task, in percent", ["", *keys], rows))
    if "transfer" in metrics:
        rows = [[name, f"{value:.2f}"] for name, value in metrics["transfer"].items()]
        result.append(Table("Transfer", ["", "nats"], rows))
    return result


def summary_text(title: str, metrics: dict[str, Any]) -> str:
    lines = [title, *(f"  {name}: {value}" for name, value in facts(metrics).items())]
    return "\n\n".join(["\n".join(lines), *(table.as_text() for table in tables(metrics))])


def task_names(metrics: dict[str, Any]) -> list[str]:
    """The labels of the forgetting matrix. On a stream of one source, they are only the classes."""
    names = [task["name"] for task in metrics["tasks"]]
    shared = f"{names[0].partition('+')[0]}: " if len(names) == 1 else ""
    return [name.removeprefix(shared) for name in metrics.get("stream_tasks", names)]


def with_prefix(value: float) -> str:
    """Formats the value to three significant digits, with an SI prefix such as k, M or G."""
    return EngFormatter(sep=" ")(float(f"{value:.3g}"))


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"


def scores_table(title: str, summary: dict[str, Any]) -> Table:
    """The scores of samples are left out, since they have other numbers of images."""
    names = [name for name in summary["overall"] if not name.startswith("sample_")]
    images = sum(task["images"] for task in summary["tasks"])
    overall = {"name": "overall", "images": images, **summary["overall"]}
    return _rows_table(title, [*summary["tasks"], overall], names)


def _samples_table(metrics: dict[str, Any]) -> Table:
    extractor = metrics["extractor"]
    overall = {"name": "overall", "images": extractor["sample_images"], **metrics["overall"]}
    rows = [*extractor.get("sample_tasks", ()), overall]
    names = [name for name in rows[0] if name.startswith("sample_")]
    return _rows_table(f"Samples against as many test images, by {extractor['name']}", rows, names)


def _rows_table(title: str, rows: list[dict[str, Any]], names: list[str]) -> Table:
    def cell(row: dict[str, Any], name: str) -> str:
        return f"{row[name]:.{_DECIMALS.get(name, 2)}f}" if name in row else ""

    cells = [
        [row["name"], str(row["images"]), *(cell(row, name) for name in names)] for row in rows
    ]
    return Table(title, ["", "images", *names], cells)
