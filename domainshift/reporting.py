"""`train` with its report: the model first, then source-only, then the page."""

from importlib.util import find_spec
from pathlib import Path

from domainshift import files
from domainshift.errors import UserError
from domainshift.report import page
from domainshift.runs import IN_PROCESS, Executor, Record, Run, single
from domainshift.runs.progress import say

REPORT, SOURCE_ONLY, LOGS = "report.html", "source_only", "tensorboard"


def train(
    run: Run,
    out: str | Path,
    executor: Executor = IN_PROCESS,
    features: str | Path | None = None,
    *,
    report: bool = True,
    source_only: bool = True,
    tensorboard: bool = False,
) -> Record:
    """As `runs.single.train`. Its files are whole before the report's work starts.

    Args:
        source_only: train the baseline for the report. One that is finished is used anyway.
        tensorboard: log the curves to `out`/tensorboard.
    """
    if tensorboard and not find_spec("tensorboard"):
        raise UserError("--tensorboard needs TensorBoard. Run: pip install tensorboard")
    folder, missing = files.writable_folder(out), page.missing_libraries()
    logs = folder / LOGS if tensorboard else None
    if report and not missing:
        page.require_free(folder / REPORT)
    record = single.train(run, folder, executor, features, logs)
    if report and missing:
        say(
            "The report was left out. For it, run `pip install "
            f"{' '.join(missing)}` and repeat this command."
        )
    elif report:
        kept = single.features_folder(folder, features)
        why_not = _no_baseline(run, folder / SOURCE_ONLY, source_only, executor, kept, logs)
        _write_report(run, folder, kept, why_not)
    return record


def _no_baseline(
    run: Run, folder: Path, wanted: bool, executor: Executor, features: Path, logs: Path | None
) -> str:
    """Leaves source-only in `folder`, or returns why not."""
    recipe, data = run.recipe.source_only(), run.benchmark
    if recipe == run.recipe:
        return "This run is itself source-only: it uses no method and no target."
    if not (data.targets or data.held_out or run.unlabelled):
        return "Source-only was not trained, as there is no data to compare the two on."
    baseline = Run(recipe, data)
    try:
        if not single.finished(baseline, folder):
            if not wanted:
                return "Source-only was not trained, so nothing shows whether the method helped."
            say("The model is ready. Now source-only, for the report; --nosource_only skips it.")
            single.train(baseline, folder, executor, features, logs)
    except (UserError, FloatingPointError, OSError) as error:
        say(failure := f"There is no comparison, as source-only failed: {error}")
        return failure
    return ""


def _write_report(run: Run, folder: Path, features: Path, no_baseline: str) -> None:
    from domainshift.assessment.findings import examine
    from domainshift.report import training_page

    try:
        found = examine(run, folder, None if no_baseline else folder / SOURCE_ONLY, features)
        headline = training_page.write(folder / REPORT, found, no_baseline)
    except (UserError, FloatingPointError, OSError) as error:
        raise UserError(
            f"The model and its result are whole in {folder}, but the report failed: {error}"
        ) from None
    say(f"{headline}\nWrote {folder / REPORT}.")
