"""Find where a disaster photo was taken.

Each name is imported when it is first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crossfix.api.agreement import measure_agreement as measure_agreement
    from crossfix.api.archive import import_archive as import_archive
    from crossfix.api.gallery import Gallery as Gallery
    from crossfix.api.judging import audit as audit
    from crossfix.api.judging import explain as explain
    from crossfix.api.judging import open_judge as open_judge
    from crossfix.api.report import write_report as write_report
    from crossfix.api.research import evaluate_triplets as evaluate_triplets
    from crossfix.api.research import train as train
    from crossfix.api.results import Results as Results
    from crossfix.api.review import compare_review as compare_review
    from crossfix.api.review import merge_review as merge_review
    from crossfix.api.review import sample_for_review as sample_for_review
    from crossfix.api.triage import triage_photos as triage_photos
    from crossfix.api.triplets import make_triplets as make_triplets
    from crossfix.demo.run import run_demo as run_demo
    from crossfix.errors import CrossfixError as CrossfixError
    from crossfix.evaluation.scoring import Evaluation as Evaluation
    from crossfix.geo import Position as Position
    from crossfix.locate.results import Candidate as Candidate
    from crossfix.locate.results import Result as Result
    from crossfix.locate.results import Verdict as Verdict
    from crossfix.web.server import serve as serve

_HOMES = {
    "Candidate": "locate.results",
    "CrossfixError": "errors",
    "Evaluation": "evaluation.scoring",
    "Gallery": "api.gallery",
    "Position": "geo",
    "Result": "locate.results",
    "Results": "api.results",
    "Verdict": "locate.results",
    "compare_review": "api.review",
    "audit": "api.judging",
    "evaluate_triplets": "api.research",
    "explain": "api.judging",
    "import_archive": "api.archive",
    "make_triplets": "api.triplets",
    "measure_agreement": "api.agreement",
    "merge_review": "api.review",
    "open_judge": "api.judging",
    "run_demo": "demo.run",
    "sample_for_review": "api.review",
    "serve": "web.server",
    "train": "api.research",
    "triage_photos": "api.triage",
    "write_report": "api.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossfix' has no attribute {name!r}")
    return getattr(import_module(f"crossfix.{_HOMES[name]}"), name)
