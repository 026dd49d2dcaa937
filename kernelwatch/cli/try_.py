"""`try`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format
from kernelwatch.ingest.errors import KernelwatchError

_PAIRS = 6  # enough to outlast a disturbed run, and to show how far the others scatter
_MOST_PAIRS = 20  # more would not sharpen a median
_SHOWN_LOGS = 3  # one fault usually looks alike on every runner
_SHOWN_LINES = 20  # hold a compiler's last error


def try_(
    patch: Annotated[
        str, typer.Argument(metavar="NAME=REF", help="A build, and a branch, tag, commit or request's ref.")
    ],
    jobs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[JOB]...", help="Names or patterns. Without one, all that use the build."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REV", help="What to compare with. [default: where REF left the branch]"),
    ] = None,
    pairs: Annotated[
        int, typer.Option(min=1, max=_MOST_PAIRS, metavar="N", help="How often to run each side.")
    ] = _PAIRS,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Build a patch and run it in turn with its base. Exits 1 if it is slower or broken.

    kernelwatch try llvm=refs/pull/123/head openmc
    """
    from kernelwatch.cli.judgement import print_judgement, status_of
    from kernelwatch.collection.collector import Collector
    from kernelwatch.collection.trial import Request, run_trial
    from kernelwatch.collection.trial_results import results_of
    from kernelwatch.judgement import Judgement
    from kernelwatch.service.signals import stop_on_signals
    from kernelwatch.workspace import log

    build, _, reference = patch.partition("=")
    if not (build and reference):
        raise KernelwatchError(f"{patch}: should be NAME=REF, as in llvm=refs/pull/123/head")
    workspace = open_workspace(store, config)
    request = Request(build, reference, base, jobs or (), runner, variant, pairs)
    with stop_on_signals() as stop:
        trial = run_trial(Collector(workspace, stop), request)
    standings, logs = results_of(workspace, trial)
    # Whoever reads a CI job's output cannot open the store.
    for path in logs[:_SHOWN_LOGS]:
        lines = path.read_text(errors="replace").splitlines()[-_SHOWN_LINES:] if path.exists() else []
        if lines:
            log.info("\n| ".join([f"The end of {path}:", *lines]))
    judgement = Judgement.of(trial.base, trial.patch, standings)
    print_judgement(judgement, output)
    raise typer.Exit(status_of(judgement))
