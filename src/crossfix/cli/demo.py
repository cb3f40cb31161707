from pathlib import Path
from typing import Annotated

import typer

import crossfix
from crossfix.cli.evaluate import print_evaluation


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it all.")] = Path(
        "crossfix-demo"
    ),
    places: Annotated[int, typer.Option(min=6, max=1500, help="The size of the town.")] = 36,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another town.")] = 0,
) -> None:
    """Render a synthetic town and locate flood photos in it. Needs no data and no key."""
    from crossfix.demo.run import NOTE

    done = crossfix.run_demo(folder, places=places, seed=seed)
    print(NOTE)
    print_evaluation(done.evaluation)
    print(f"\nOpen {done.page} to see the candidates.")
    print(f"Open {done.report} to see the report on a synthetic archive.")
