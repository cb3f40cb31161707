"""The commands `review sample`, `review compare` and `review merge`."""

from pathlib import Path
from typing import Annotated

import typer

import crossfix
from crossfix.cli import options
from crossfix.cli.agreement import print_agreement
from crossfix.cli.display import plain, print_table
from crossfix.cli.lists import ListsCommand

app = typer.Typer(
    help="Have experts check a sample of a judge's scores, blind.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="The folder that 'review sample' made.")
]


@app.command(cls=ListsCommand)
def sample(
    triplets: options.TripletsPath,
    scores: Annotated[
        Path, typer.Argument(metavar="SCORES", help="The scores that 'explain' wrote.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
    experts: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="The experts' names. Default: A B.")
    ] = None,
    percent: Annotated[float, typer.Option(help="The share of the scored photos to draw.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="The same seed draws the same sample.")] = 0,
    indicators: options.IndicatorsOption = None,
) -> None:
    """Draw a sample stratified by damage severity, and make each expert a blind sheet."""
    strata = crossfix.sample_for_review(
        triplets,
        scores,
        output,
        experts=experts or ("A", "B"),
        percent=percent,
        seed=seed,
        indicators=indicators,
    )
    total = ["All", strata["photos"].sum(), strata["sampled"].sum()]
    print_table([list(strata.columns), *strata.to_numpy().tolist(), total])
    print(
        f"\nSend each expert their own folder in {plain(output / 'experts')}, and nothing else.\n"
        "Put the file they send back into that folder, then run 'crossfix review compare'."
    )


@app.command()
def compare(folder: Folder) -> None:
    """Read the sheets back, measure agreement, and list the disagreements to resolve."""
    from crossfix.evaluation.adjudication import EXPERTS_DIFFER, MODEL_OVERRULED

    comparison = crossfix.compare_review(folder)
    print_agreement(comparison.agreement, ("overall", "decision"))
    kinds = comparison.disagreements["kind"]
    is_resolved = comparison.disagreements["resolved"].ne("")
    counts = {
        f"Not yet answered by {name}": count
        for name, count in comparison.unanswered.items()
        if count
    }
    counts |= {
        "The experts overrule the model": int(kinds.eq(MODEL_OVERRULED).sum()),
        "The experts differ": int(kinds.eq(EXPERTS_DIFFER).sum()),
        "  - still to resolve": int((kinds.eq(EXPERTS_DIFFER) & ~is_resolved).sum()),
    }
    print()
    print_table((label, f"{count:,}") for label, count in counts.items())
    print(
        f"\nWhere the experts differ, fill in the column 'resolved' of {plain(comparison.path)}.\n"
        "Then run 'crossfix review merge'."
    )


@app.command()
def merge(
    folder: Folder,
    output: Annotated[Path, options.output("The reference scores: .csv or .parquet.")],
    resolved: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The filled list of disagreements. Default: DIR/disagreements.csv."
        ),
    ] = None,
    allow_unresolved: Annotated[
        bool, typer.Option("--allow-unresolved", help="Leave open disagreements empty.")
    ] = False,
) -> None:
    """Correct the judge's scores with the experts', recording whose each one is."""
    merged = crossfix.merge_review(
        folder, output, resolved=resolved, allow_unresolved=allow_unresolved
    )
    merged["changed"] = merged["score"].ne(merged["model_score"])
    sources = merged.groupby("source")["changed"].agg(["size", "sum"])
    print_table([["source", "scores", "unlike the model's"], *sources.itertuples()])
    print(f"\nThe reference is in {plain(output)}.")
