from pathlib import Path
from typing import Annotated

import typer

import crossfix
from crossfix.cli import options
from crossfix.cli.display import print_table
from crossfix.errors import ServiceError
from crossfix.files import PLAIN_FORMATS, check_format, check_not_input

Judge = Annotated[
    str,
    typer.Option(
        metavar="URL_OR_MODEL",
        help="An OpenAI-compatible server, with any API key in CROSSFIX_JUDGE_KEY, or a "
        "transformers vision-language model by hub name or folder.",
    ),
]
Jobs = Annotated[int, typer.Option(help="How many requests a server gets at a time.")]
Output = Annotated[Path | None, options.output("Write .csv, .json or .parquet.")]


def explain(
    triplets: options.TripletsPath,
    judge: Judge,
    judge_model: options.JudgeModelOption = None,
    indicators: options.IndicatorsOption = None,
    captions: Annotated[
        bool, typer.Option("--captions", help="Give the judge the caption column as context.")
    ] = False,
    jobs: Jobs = 4,
    output: Output = None,
) -> None:
    """Have a vision-language model score each triplet on every indicator."""
    from crossfix.tables import write_table
    from crossfix.work import log

    _check_output(output, triplets, indicators)
    opened = crossfix.open_judge(judge, model=judge_model, indicators=indicators, jobs=jobs)
    scores = crossfix.explain(triplets, opened, captions=captions)
    each, totals = scores.drop_duplicates("id"), scores.groupby("id")["score"].sum()
    failed = int((each["status"] == "failed").sum())
    if failed == len(each):
        raise ServiceError("No triplet got an answer: mend the failures above and run again.")
    if output:
        write_table(scores, output)
    else:
        most = 2 * len(opened.indicators)
        rows = [
            [pair["id"], pair["decision"], f"{totals[pair['id']]} of {most}", pair["severity"]]
            if pair["status"] == "ok"
            else [pair["id"], "failed", "", ""]
            for pair in each.to_dict("records")
        ]
        print_table([["id", "decision", "total", "severity"], *rows])
    log.info(
        "%s%d scored, %d failed%s.",
        f"Wrote {output}: " if output else "",
        len(each) - failed,
        failed,
        " (run again to retry those)" if failed else "",
    )


def audit(
    triplets: options.TripletsPath,
    judge: Judge,
    judge_model: options.JudgeModelOption = None,
    indicators: options.IndicatorsOption = None,
    photos: Annotated[
        int | None, typer.Option(help="How many photos to draw, two calls each. Default: all.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides which photos are drawn.")] = 0,
    jobs: Jobs = 4,
    output: Output = None,
) -> None:
    """Measure how well a judge tells each photo's place from a look-alike."""
    from crossfix.tables import write_table

    _check_output(output, triplets, indicators)
    opened = crossfix.open_judge(judge, model=judge_model, indicators=indicators, jobs=jobs)
    found = crossfix.audit(triplets, opened, photos=photos, seed=seed)
    table, (true, false) = found.table(), found.accepted()
    print(f"{true.n} photos, each in a true and a false pair; {found.failed} more failed.")
    print(f"Called a match, in percent: {true} of true pairs, {false} of false ones.")
    print("Intervals are 95%. Guessing gives 50% and an AUC of 0.5.\n")
    rows = [
        [
            f"{row['group']} {row['name']}",
            "{accuracy:.1f} ({accuracy_low:.1f}–{accuracy_high:.1f})".format_map(row),
            "{auc:.2f} ({auc_low:.2f}–{auc_high:.2f})".format_map(row),
            row["n"],
        ]
        for _, row in table.iterrows()
    ]
    print_table([["by", "accuracy", "AUC", "n"], *rows])
    if output:
        write_table(table, output)


def _check_output(output: Path | None, triplets: Path, indicators: Path | None) -> None:
    if output:
        check_format(output, PLAIN_FORMATS)
        check_not_input(output, triplets, triplets / "triplets.csv", indicators)
