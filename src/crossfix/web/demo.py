"""Fill a data folder with an activation in the synthetic town, part of the way through.

Its photos go through the real triage and search. Its volunteers and their labels are made up.
"""

import json
import random
from datetime import timedelta
from pathlib import Path

import pandas as pd
from django.utils import timezone

from crossfix import RIGHT_WITHIN, Area, Gallery, Position, fema
from crossfix.demo.dataset import write_town
from crossfix.demo.run import NOTE
from crossfix.files import write_text
from crossfix.web.accounts import people
from crossfix.web.activations import lifecycle
from crossfix.web.jobs import runner
from crossfix.web.jobs.inference import InferenceService
from crossfix.web.models import Activation, Photo, Role, State, User
from crossfix.web.workflow import decisions, intake, queue
from crossfix.work import log

PLACES = 36

_UNCOVERED = 3  # places that the gallery lacks, so that some photos cannot be found
_LIFELINES = "Transportation", "Energy", "Food, Hydration, Shelter", "Safety and Security"


def fill(folder: Path) -> None:
    """Make the demo. This resumes if it was stopped, and does nothing once it has finished."""
    if (done := folder / "SYNTHETIC.txt").exists():
        return
    log.info("Rendering a synthetic town of %d places, and building its gallery.", PLACES)
    write_town(town := folder / "town", places=PLACES, seed=0)
    street = pd.read_csv(town / "street.csv").assign(licence="CC0")
    street.iloc[:-_UNCOVERED].to_csv(town / "street.csv", index=False)
    aerial = pd.read_csv(town / "aerial.csv").assign(licence="CC0")
    aerial.iloc[:-_UNCOVERED].to_csv(town / "aerial.csv", index=False)
    Gallery.build(folder / "gallery", street=town / "street.csv", aerial=town / "aerial.csv")

    lead, *volunteers = (_user(name) for name in ("demo-lead", "demo-ana", "demo-ben"))
    activation = Activation.objects.first() or _activate(lead, street)
    log.info("Triaging and locating its flood photos.")
    rng, truth = random.Random(0), {}
    for index, row in enumerate(pd.read_csv(town / "photos.csv").to_dict("records")):
        received = intake.receive(
            activation,
            rng.choice(volunteers),
            (town / row["image"]).read_bytes(),
            Path(row["image"]).name,
            caption=f"Flood water in the synthetic town, photo {index + 1}",
            taken=timezone.now() - timedelta(hours=rng.triangular(0, 40, 14)),
        )
        truth[received.photo.pk] = Position(lat=row["lat"], lon=row["lon"])
    service = InferenceService()
    service.load_triage()
    runner.run_all(service, runner.URGENT)
    for index, photo in enumerate(activation.photos.order_by("pk")[: PLACES * 2 // 3]):
        if photo.state == State.OPEN:
            _locate(photo, photo.holder or rng.choice(volunteers), truth[photo.pk], rng)
        if photo.state == State.SUBMITTED and index % 5 and photo.position:
            decisions.approve(photo, lead, photo.position)
    write_text(done, NOTE + "\n")


def _user(name: str) -> User:
    """Return a made-up volunteer. Nobody can sign in as one, because it has no password."""
    return User.objects.filter(username=name).first() or people.add(None, name, Role.VOLUNTEER)


def _activate(lead: User, street: pd.DataFrame) -> Activation:
    lat, lon, margin = street["lat"], street["lon"], 0.0006
    area = Area.box(
        west=lon.min() - margin,
        south=lat.min() - margin,
        east=lon.max() + margin,
        north=lat.max() + margin,
    )
    return lifecycle.activate(
        lead,
        incident="Synthetic Town Flood",
        hazard="Flood",
        outline=json.dumps(area.geojson),
        priorities=["Transportation", "Energy"],
        gallery="gallery",
    )


def _locate(photo: Photo, volunteer: User, truth: Position, rng: random.Random) -> None:
    """Act as a volunteer who knows the town, and takes the first candidate only if it is right."""
    queue.take(photo, volunteer)
    found = photo.searches.latest("pk").candidates
    first = Position(**found[0]["position"]) if found else None
    position = first if first and first.distance_to(truth) < RIGHT_WITHIN else truth
    decisions.submit(
        photo,
        volunteer,
        position,
        precision="Street" if position is first else "Exact",
        lifeline=rng.choices(_LIFELINES, [4, 2, 3, 1])[0],
        damage=rng.choices(fema.DAMAGE[1:5], [3, 4, 3, 1])[0],
        tags=["Highway or Road", "Residential Property"],
    )
