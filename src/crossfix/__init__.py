"""Find where a disaster photo was taken.

Each name is imported when it is first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crossfix.api.archive import import_archive as import_archive
    from crossfix.api.gallery import Gallery as Gallery
    from crossfix.api.report import write_report as write_report
    from crossfix.api.research import evaluate_triplets as evaluate_triplets
    from crossfix.api.research import train as train
    from crossfix.api.results import Results as Results
    from crossfix.demo.run import run_demo as run_demo
    from crossfix.errors import CrossfixError as CrossfixError
    from crossfix.evaluation.scoring import Evaluation as Evaluation
    from crossfix.geo import Position as Position
    from crossfix.locate.results import Candidate as Candidate
    from crossfix.locate.results import Result as Result
    from crossfix.locate.results import Verdict as Verdict

_HOMES = {
    "Candidate": "locate.results",
    "CrossfixError": "errors",
    "Evaluation": "evaluation.scoring",
    "Gallery": "api.gallery",
    "Position": "geo",
    "Result": "locate.results",
    "Results": "api.results",
    "Verdict": "locate.results",
    "evaluate_triplets": "api.research",
    "import_archive": "api.archive",
    "run_demo": "demo.run",
    "train": "api.research",
    "write_report": "api.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossfix' has no attribute {name!r}")
    return getattr(import_module(f"crossfix.{_HOMES[name]}"), name)
