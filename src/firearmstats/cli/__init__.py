"""The `firearmstats` command. Each command parses, calls one function and prints."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from firearmstats.cli.demo import demo
from firearmstats.cli.serving import open_app
from firearmstats.cli.stopping import Terminated, terminable
from firearmstats.core.errors import InputError
from firearmstats.core.version import VERSION
from firearmstats.core.wording import printable
from firearmstats.questions import FAMILIES, QUESTIONS

app = App(
    name="firearmstats",
    help="Statistics for firearm-injury research. Start with `firearmstats app` or `firearmstats demo`.",
    version=VERSION,
    # Markdown would take a quarter of the time that help may.
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command(open_app, name="app", sort_key=-2)
app.command(demo, sort_key=-1)
for position, question in enumerate(QUESTIONS):
    family, _, name = question.command.rpartition(" ")
    if family and family not in app:
        app.command(App(name=family, help=FAMILIES[family], sort_key=position))
    (app[family] if family else app).command(
        f"firearmstats.cli.commands:{question.function}",
        name=[name, *question.aliases],
        help=question.summary,
        sort_key=position,
    )


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A mistake of the user's gives status 2 and a message, never a traceback."""
    try:
        with terminable():
            app(arguments, exit_on_error=False)
            sys.stdout.flush()
    except CycloptsError:
        return 2
    except InputError as error:
        print("Error:", "\n".join(map(printable, error.message.split("\n"))), file=sys.stderr)
        return 2
    except MemoryError:
        print("Error: Memory ran out. Close other programs, or use fewer --workers or less input.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except Terminated:
        return 143
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
