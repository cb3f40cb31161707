"""Find where a disaster photo was taken.

Each name is imported when it is first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crossfix.api.agreement import measure_agreement as measure_agreement
    from crossfix.api.archive import import_archive as import_archive
    from crossfix.api.gallery import Gallery as Gallery
    from crossfix.api.imagery import Imagery as Imagery
    from crossfix.api.judging import audit as audit
    from crossfix.api.judging import explain as explain
    from crossfix.api.judging import open_judge as open_judge
    from crossfix.api.report import write_report as write_report
    from crossfix.api.research import evaluate_triplets as evaluate_triplets
    from crossfix.api.research import train as train
    from crossfix.api.results import Results as Results
    from crossfix.api.review import ReviewComparison as ReviewComparison
    from crossfix.api.review import compare_review as compare_review
    from crossfix.api.review import merge_review as merge_review
    from crossfix.api.review import sample_for_review as sample_for_review
    from crossfix.api.triage import triage_photos as triage_photos
    from crossfix.api.triplets import make_triplets as make_triplets
    from crossfix.choices import Mode as Mode
    from crossfix.choices import RecipeName as RecipeName
    from crossfix.choices import Runtime as Runtime
    from crossfix.choices import SplitBy as SplitBy
    from crossfix.demo.run import Demo as Demo
    from crossfix.demo.run import run_demo as run_demo
    from crossfix.errors import ArchiveError as ArchiveError
    from crossfix.errors import ConflictError as ConflictError
    from crossfix.errors import CrossfixError as CrossfixError
    from crossfix.errors import FingerprintError as FingerprintError
    from crossfix.errors import GalleryError as GalleryError
    from crossfix.errors import ImageError as ImageError
    from crossfix.errors import MapError as MapError
    from crossfix.errors import ModelError as ModelError
    from crossfix.errors import OutputError as OutputError
    from crossfix.errors import PositionError as PositionError
    from crossfix.errors import ReviewError as ReviewError
    from crossfix.errors import ServiceError as ServiceError
    from crossfix.errors import TableError as TableError
    from crossfix.evaluation.agreement import Agreement as Agreement
    from crossfix.evaluation.audit import Audit as Audit
    from crossfix.evaluation.scoring import Evaluation as Evaluation
    from crossfix.gallery.coverage import Coverage as Coverage
    from crossfix.gallery.imagery import VIEW_FOV as VIEW_FOV
    from crossfix.gallery.info import GalleryInfo as GalleryInfo
    from crossfix.gallery.plan import Plan as Plan
    from crossfix.gallery.store import ImageryType as ImageryType
    from crossfix.gallery.store import Reference as Reference
    from crossfix.geo import Position as Position
    from crossfix.geo.area import Area as Area
    from crossfix.locate.confidence import RIGHT_WITHIN as RIGHT_WITHIN
    from crossfix.locate.footprints import AerialView as AerialView
    from crossfix.locate.results import Candidate as Candidate
    from crossfix.locate.results import Footprint as Footprint
    from crossfix.locate.results import Match as Match
    from crossfix.locate.results import Result as Result
    from crossfix.locate.results import Verdict as Verdict
    from crossfix.reasoning.judge import Judge as Judge
    from crossfix.reasoning.judge import Opinion as Opinion
    from crossfix.report.longitudinal.page import Report as Report
    from crossfix.report.result_page import chance_text as chance_text
    from crossfix.report.result_page import mark_styles as mark_styles
    from crossfix.web.server import serve as serve
    from crossfix.work import Progress as Progress
    from crossfix.work import report_progress as report_progress

_NAMES_BY_MODULE = {
    "api.agreement": ["measure_agreement"],
    "api.archive": ["import_archive"],
    "api.gallery": ["Gallery"],
    "api.imagery": ["Imagery"],
    "api.judging": ["audit", "explain", "open_judge"],
    "api.report": ["write_report"],
    "api.research": ["evaluate_triplets", "train"],
    "api.results": ["Results"],
    "api.review": ["ReviewComparison", "compare_review", "merge_review", "sample_for_review"],
    "api.triage": ["triage_photos"],
    "api.triplets": ["make_triplets"],
    "choices": ["Mode", "RecipeName", "Runtime", "SplitBy"],
    "demo.run": ["Demo", "run_demo"],
    "errors": [
        "ArchiveError",
        "ConflictError",
        "CrossfixError",
        "FingerprintError",
        "GalleryError",
        "ImageError",
        "MapError",
        "ModelError",
        "OutputError",
        "PositionError",
        "ReviewError",
        "ServiceError",
        "TableError",
    ],
    "evaluation.agreement": ["Agreement"],
    "evaluation.audit": ["Audit"],
    "evaluation.scoring": ["Evaluation"],
    "gallery.coverage": ["Coverage"],
    "gallery.imagery": ["VIEW_FOV"],
    "gallery.info": ["GalleryInfo"],
    "gallery.plan": ["Plan"],
    "gallery.store": ["ImageryType", "Reference"],
    "geo": ["Position"],
    "geo.area": ["Area"],
    "locate.confidence": ["RIGHT_WITHIN"],
    "locate.footprints": ["AerialView"],
    "locate.results": ["Candidate", "Footprint", "Match", "Result", "Verdict"],
    "reasoning.judge": ["Judge", "Opinion"],
    "report.longitudinal.page": ["Report"],
    "report.result_page": ["chance_text", "mark_styles"],
    "web.server": ["serve"],
    "work": ["Progress", "report_progress"],
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossfix' has no attribute {name!r}")
    return getattr(import_module(f"crossfix.{_HOMES[name]}"), name)
