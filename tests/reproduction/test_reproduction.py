"""Cells, verdicts and plans, on run folders with made-up scores."""

import json
from dataclasses import replace

import pytest

import lifelong_vae
from lifelong_vae.data.catalogue import FULL_SIZES
from lifelong_vae.data.errors import InputError
from lifelong_vae.experiments.options import Places
from lifelong_vae.reproduction import results, results_pages
from lifelong_vae.reproduction.command import reproduce
from lifelong_vae.reproduction.evidence import RunIndex
from lifelong_vae.reproduction.figure_targets import FIGURES
from lifelong_vae.reproduction.options import ReproduceOptions
from lifelong_vae.reproduction.plan import Planner, experiments_of
from lifelong_vae.reproduction.published import TITLES, Cell, Result, cells, notes_on
from lifelong_vae.reproduction.results_plots import sweep
from lifelong_vae.reproduction.sizes import built_parameters
from lifelong_vae.reproduction.targets import stream, supervised, target, unsupervised
from lifelong_vae.runs import outputs
from lifelong_vae.runs.folder import RunFolder, write_json
from lifelong_vae.runs.stored_run import StoredRun, runs_in
from lifelong_vae.runs.stored_settings import folder_name
from lifelong_vae.sweeps.preparing import sources_of
from tests.toys import ROOT

OCM = stream("split_mnist", "density")


def cell(table, row, column, metric):
    (found,) = (
        c for c in cells() if (c.table, c.row, c.column, c.metric) == (table, row, column, metric)
    )
    return found


def stored(
    runs_dir, experiment=OCM, score=-132.0, scale="paper", held=60_000, train=None, **changes
):
    settings = replace(experiment.settings(scale, 0), **changes)
    folder = RunFolder(runs_dir / folder_name(settings))
    sources = {
        "mnist": {"train": {"available": held, **(train or {})}, "test": {"available": 10_000}}
    }
    machine = {"backend": "jax", "device": "CPU", "sources": sources}
    write_json(folder.config, {"kind": settings.kind, "settings": settings.stored, **machine})
    overall = dict.fromkeys(("log_likelihood", "accuracy", "fid", "inception_score"), score)
    counts = {"components": 1, "memory": {"long_term": 1000}, "parameters": {"model": 1}}
    extractor = {"name": "random", "is_inception": False}
    write_json(
        folder.metrics, {"overall": overall, "train_seconds": 1, "extractor": extractor, **counts}
    )
    return folder


def judged(runs_dir, *place):
    planner = Planner("paper", Places(data_dir=runs_dir), runs_dir)
    return results.of_cell(cell(*place), RunIndex(runs_in(runs_dir)), planner)


LIKELIHOOD = ("ocm-main-1", "VAE-ELBO-OCM", "Split MNIST", "log_likelihood")


def test_a_quoted_cell_gets_a_verdict_only_from_its_source_s_protocol(tmp_path):
    place, er = (
        ("ocm-main-5", "reservoir", "Split MNIST", "accuracy"),
        stream("split_mnist", "classification", "er"),
    )
    assert judged(tmp_path, *place).verdict == "quoted"
    stored(tmp_path, er, 92.0, learning_rate=0.5)
    assert (judged(tmp_path, *place).verdict, judged(tmp_path, *place).ours) == ("quoted", 92)
    stored(tmp_path, er, 92.5)
    assert judged(tmp_path, *place).marked_verdict == "matches, quoted, one seed"
    assert [er in experiments_of(["ocm-main-5"], quoted) for quoted in (False, True)] == [
        False,
        True,
    ]


def test_every_cell_has_an_experiment_of_its_own():
    own = [each for each in cells() if each.own]
    assert (len(cells()), len(own), {each.table for each in cells()}) == (410, 345, set(TITLES))
    questions = set()
    for each in cells():
        aim = target(each)
        settings = [experiment.settings("paper", 0) for experiment in aim.experiments]
        assert all(run.experiment not in run.sources for run in settings), "it is not a named one"
        student = each.row == "Student"
        questions.add((each.table, tuple(settings), aim.score, student))
    assert len(questions) == 410


@pytest.mark.parametrize(
    ("place", "flags", "score"),
    [
        (
            ("limix-1", "Student", "Omniglot", "ssim"),
            "train_unsupervised.py --tasks=cccos --method=limix",
            ("student", "tasks", 3, "ssim"),
        ),
        (
            ("limix-benchmarks", "LIMix (4 components)", "Split MNIST", "accuracy"),
            "train_supervised.py --tasks=split_mnist --method=limix --max_components=4",
            ("per_task_routing", "overall", "accuracy"),
        ),
        (
            ("ocm-main-5", "Dynamic-OCM", "Split CIFAR10", "accuracy"),
            "--stream=split_cifar10 --objective=classification",
            ("per_task_routing", "overall", "accuracy"),
        ),
        (
            ("ocm-figure-5", "lambda2=15", "Split MNIST", "components"),
            "--method=dynamic_ocm --expansion_threshold=15.0",
            ("components",),
        ),
    ],
)
def test_a_cell_leads_to_its_command_and_its_score(place, flags, score):
    aim = target(cell(*place))
    assert flags in aim.experiments[0].command("paper")
    assert aim.score == score


@pytest.mark.parametrize(
    ("metric", "published", "sd", "verdicts"),
    [
        ("accuracy", 94.0, 0.2, {93.0: "matches", 92.9: "worse", 95.1: "better"}),
        ("accuracy", 49.0, 1.5, {46.0: "matches", 45.9: "worse"}),
        ("log_likelihood", -100.0, 0, {-103.0: "matches", -103.1: "worse", -96.9: "better"}),
        ("mse", 200.0, 0, {220.0: "matches", 221.0: "worse", 179.0: "better"}),
        ("fid", 100.0, 0, {90.0: "matches", 111.0: "worse"}),
        ("inception_score", 4.0, 0, {3.8: "matches", 3.79: "worse"}),
        ("ssim", 0.5, 0, {0.53: "matches", 0.46: "worse"}),
        ("psnr", 20.0, 0, {19.5: "matches", 20.6: "better"}),
        ("parameters", 1e6, 0, {1.05e6: "matches", 0.94e6: "differs"}),
        ("memory", 1000, 0, {800: "matches", 1201: "differs"}),
        ("components", 5, 0, {5: "matches", 5.2: "differs", 4: "differs"}),
    ],
)
def test_the_tolerances(metric, published, sd, verdicts):
    each = Cell("table", "row", "column", metric, published, sd)
    assert {ours: each.verdict(ours) for ours in verdicts} == verdicts


def test_seeds_are_averaged_and_a_smaller_run_does_not_join_them(tmp_path):
    assert judged(tmp_path, *LIKELIHOOD).verdict == "not run"
    for seed, score in enumerate((-131.0, -133.0, -135.0)):
        stored(tmp_path, score=score, seed=seed)
    stored(tmp_path, score=-100.0, scale="small")
    result = judged(tmp_path, *LIKELIHOOD)
    assert (result.ours, result.sd, result.seeds, result.verdict) == (-133, 2, 3, "matches")
    assert judged(tmp_path, *LIKELIHOOD[:3], "memory").verdict == "differs"


@pytest.mark.parametrize(
    ("departure", "reason"),
    [
        ({"scale": "small"}, "run at the small scale"),
        ({"draws": 1}, "run with --draws=1"),
        ({"train_images": 500}, "run with --train_images=500"),
        ({"validation": True}, "run with --validation"),
        (
            {"held": 10_000},
            "mnist had 10,000 + 10,000 images, and the whole set has 60,000 + 10,000",
        ),
    ],
)
def test_a_run_that_departs_from_the_recipe_never_matches(departure, reason, tmp_path):
    stored(tmp_path, **departure)
    result = judged(tmp_path, *LIKELIHOOD)
    assert (result.ours, result.verdict, result.reason) == (-132, "not comparable", reason)


@pytest.mark.parametrize(
    "hashes",
    [
        [{"sha256": each} for each in "aab"],
        [{"images": 9, "sha256": str(seed), "set_sha256": each} for seed, each in enumerate("aab")],
    ],
)
def test_seeds_that_had_other_data_are_kept_apart(hashes, tmp_path):
    for seed, (score, train) in enumerate(zip((-131.0, -133.0, -50.0), hashes, strict=True)):
        stored(tmp_path, score=score, seed=seed, train=train)
    assert (judged(tmp_path, *LIKELIHOOD).ours, judged(tmp_path, *LIKELIHOOD).seeds) == (-132, 2)


@pytest.mark.parametrize("text", ["[1, 2]", '{"accuracy": 0.9}'])
def test_another_program_s_metrics_are_passed_over(text, tmp_path, capsys):
    stored(tmp_path).metrics.write_text(text)
    assert judged(tmp_path, *LIKELIHOOD).verdict == "not run"
    assert "is damaged; evaluate.py rewrites it" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("noted", "line"),
    [("ax ay bx by", "n"), ("ax ay", "[a] n"), ("ax", "[a; x] n"), ("ax bx ay", "[x] [a; y] n")],
)
def test_a_note_names_only_the_cells_that_have_it(noted, line):
    table = [
        Result(replace(cells()[0], row=r, column=c), "matches", ("n",) * (r + c in noted), ours=1.0)
        for r, c in ("ax", "ay", "bx", "by")
    ]
    assert notes_on(table) == [line]


def test_a_run_s_words_stay_text_in_markdown():
    hostile = "<b>[a](b) *c* | --d_e"
    every = [
        Result(each, "not comparable", (hostile,), ours=1.0, hardware=hostile) for each in cells()
    ]
    page = results_pages.render(every, [])["results.md"]
    assert ("<b>" in page, "Hardware: &lt;b&gt;[a\\](b) \\*c\\* \\| --d_e." in page) == (
        False,
        True,
    )


@pytest.mark.parametrize("name", outputs.RESULTS)
def test_a_table_of_the_user_s_is_not_written_over(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"did not write .*{name}"):
        reproduce(ReproduceOptions(runs_dir=tmp_path, report_only=True), Places())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_sweep_joins_only_the_points_of_one_recipe():
    small = {"verdict": "not comparable", "notes": ("small",), "ours": -114.0}
    paper = {"verdict": "matches", "ours": -133.0}
    points = {300: small, 400: {"verdict": "not run"}, 512: paper, 600: small}
    swept = [each for each in cells() if each.table == "ocm-figure-4a"]
    figure = sweep([Result(c, **points[x]) for x in points for c in swept if c.row == f"stm={x}"])
    lines = [list(line.get_xdata()) for line in figure.axes[0].lines]
    assert lines == [[300, 400, 512, 600], [300, 600], [512]]
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels == ["published", "ours, small", "ours"]


def test_another_extractor_never_matches(tmp_path):
    stored(tmp_path, stream("split_cifar10", "generation"), score=98.76)
    result = judged(tmp_path, "ocm-main-2", "VAE-ELBO-OCM", "Split CIFAR10", "fid")
    assert result.verdict == "not comparable"
    assert result.reason == "the extractor was random, not Inception"


def test_an_extractor_without_logits_is_named_as_the_cause_of_a_missing_score(tmp_path):
    folder = stored(tmp_path, stream("split_cifar10", "generation"))
    metrics = json.loads(folder.metrics.read_bytes())
    del metrics["overall"]["inception_score"]
    write_json(folder.metrics, metrics)
    result = judged(tmp_path, "ocm-main-2", "VAE-ELBO-OCM", "Split CIFAR10", "inception_score")
    assert (result.verdict, "no logits" in result.reason) == ("not run", True)


def test_a_variant_answers_its_own_cell_and_not_the_plain_one(tmp_path):
    folder = stored(tmp_path, admission="cosine")
    assert {each.cell.row for each in results.of_one_run(folder)} == {"VAE-ELBO-OCM-COS"}
    assert results.of_one_run(stored(tmp_path, stream="mnist,mnist+mirror")) == []


@pytest.mark.parametrize(("cap", "answers"), [(None, True), (5, True), (4, False)])
def test_a_cap_that_cannot_bind_is_no_change(cap, answers):
    settings = supervised("split_mnist", max_components=cap).settings("paper", 0)
    changes = supervised("split_mnist", max_components=5).changes(settings)
    assert changes == (() if answers else None)


@pytest.mark.parametrize(("components", "verdict"), [(4, "matches"), (3, "not comparable")])
def test_a_run_answers_a_row_only_if_it_ends_with_that_row_s_components(
    components, verdict, tmp_path
):
    folder = stored(tmp_path, supervised("split_mnist", max_components=4))
    by_task = {"overall": {"accuracy": 96.77}}
    write_json(
        folder.metrics,
        json.loads(folder.metrics.read_text())
        | {"components": components, "per_task_routing": by_task},
    )
    place = ("limix-benchmarks", "LIMix (4 components)", "Split MNIST", "accuracy")
    assert judged(tmp_path, *place).verdict == verdict


def test_an_imbalanced_cell_needs_all_five_large_tasks(tmp_path):
    place = ("ocm-figure-11", "Dynamic-OCM", "Imbalanced Split MNIST", "accuracy")
    for score, experiment in enumerate(target(cell(*place)).experiments):
        assert judged(tmp_path, *place).verdict == "not run"
        stored(tmp_path, experiment, score)
    assert (judged(tmp_path, *place).ours, judged(tmp_path, *place).seeds) == (2, 1)


def test_a_run_that_many_cells_need_is_planned_once_and_found_under_any_name(tmp_path):
    stored(tmp_path).path.rename(tmp_path / "mine")
    unfinished = stored(tmp_path, seed=1)
    unfinished.metrics.unlink()
    planner = Planner("paper", Places(data_dir=tmp_path), tmp_path)
    planned = planner.plan(["ocm-main-1", "ocm-3", "ocm-figure-4a"], 2, runs_in(tmp_path))
    assert len({run.settings for run in planned}) == len(planned)
    plain = [run for run in planned if replace(run.settings, seed=0) == OCM.settings("paper", 0)]
    found = [(run.run_dir, run.finished) for run in plain]
    assert found == [(tmp_path / "mine", True), (unfinished.path, False)]


def test_an_unfinished_run_that_names_its_own_extractor_is_not_resumed(tmp_path):
    theirs = stored(tmp_path, stream("split_cifar10", "generation"), extractor="theirs")
    theirs.metrics.unlink()
    planner = Planner("paper", Places(data_dir=tmp_path), tmp_path)
    planned = planner.plan(["ocm-main-2"], 1, runs_in(tmp_path))
    assert {run.settings.extractor for run in planned} == {"inception"}


def test_a_run_without_a_student_answers_no_cell_of_the_student_s(tmp_path):
    stored(tmp_path, unsupervised("cccos"), student=False)
    assert judged(tmp_path, "limix-1", "Student", "Omniglot", "ssim").verdict == "not run"


def test_every_figure_has_runs_that_resolve():
    for name, figure in FIGURES.items():
        runs = [each.settings("tiny", 0) for each in experiments_of([name])]
        assert len(set(runs)) == len(figure.experiments) > 0
        assert all(set(sources_of(run)) <= FULL_SIZES.keys() for run in runs)


def test_parameters_are_those_of_the_parts_that_a_method_holds():
    trunks, heads = 6_202_368 + 2_836_480, 4_400_328 + 1_188_099
    counts = built_parameters(unsupervised("msfir").settings("paper", 0), 2)
    assert counts == {"student": trunks + heads, "whole": trunks + 3 * heads}
    lgm = supervised("msfirc", "lgm").settings("tiny", 0)
    assert built_parameters(lgm, 2)["whole"] == 2 * built_parameters(lgm, 1)["whole"]


def test_the_recorded_results_open(monkeypatch):
    # One run's method comes from a plugin, which only sets defaults of Dynamic-OCM.
    methods = lifelong_vae.STREAM_METHODS
    monkeypatch.setitem(methods, "dynamic_ocm_paper_network", methods["dynamic_ocm"])
    folders = sorted(path.parent for path in ROOT.glob("results/*/*/config.json"))
    assert folders
    assert all(StoredRun.read(RunFolder(folder)).metrics["overall"] for folder in folders)
