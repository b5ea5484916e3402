"""The command line. Commands import the engine only when they run, so that `--help` is quick."""

import os
from typing import Any

import click

from onnx_conformance.cli import bisect, cache, cases, models, results, run, runners, scope, search, testing
from onnx_conformance.cli.terminal import show_warnings
from onnx_conformance.errors import ExtraError, InputError, StartError
from onnx_conformance.texts import plain


class _BadInputError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInputError(plain(str(error))) from error
        except (StartError, ExtraError) as error:
            raise click.ClickException(plain(str(error))) from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone.
        except OSError as error:
            place = error.filename or "A file could not be read or written"
            raise _BadInputError(plain(f"{place}: {error.strerror or error}.")) from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="onnx-conformance", prog_name="onnx-conformance")
def main() -> None:
    """Check ONNX backends against the specification."""
    show_warnings()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The parallelism is in the jobs.


for command in (
    run.run,
    search.search,
    bisect.bisect,
    testing.pytest_,
    cases.list_,
    cases.explain,
    cases.export,
    cases.coverage,
    scope.scope,
    results.report,
    results.site,
    results.diff,
    results.publish,
    models.check,
    models.compare,
    models.diagnose,
    models.repro,
    runners.runners,
    cache.cache,
):
    main.add_command(command)
