"""The captions that a picture is compared with, grouped by the answer that each stands for."""

from enum import StrEnum

from crossfix import fema


class PictureKind(StrEnum):
    """What sort of picture a file holds."""

    PHOTO = "photo"
    MEME = "meme"
    MAP = "map"
    SCREENSHOT = "screenshot"
    PORTRAIT = "portrait"
    OTHER = "other"


DISASTERS = {
    "Flood": [
        "a photo of a flooded street",
        "a photo of houses surrounded by flood water",
        "a photo of people wading through flood water",
        "a photo of a river that has burst its banks",
        "a photo of flooded fields",
        "an aerial photo of a flooded town",
        "a photo of a boat rescue in a flood",
        "a photo of vehicles standing in flood water",
        "a photo of a flooded room",
        "a photo of a road washed out by a flood",
        "a photo of a flood",
    ],
    "Wildfire": [
        "a photo of a wildfire",
        "a photo of a building on fire",
        "a photo of smoke rising from a large fire",
        "a photo of the glow of a distant fire at night",
        "a photo of firefighters at a fire",
        "a photo of burned ruins after a fire",
        "a photo of a burning or burnt-out car",
    ],
    "Tropical Cyclone": [
        "a photo of a coast devastated by a hurricane",
        "a photo of palm trees bent by hurricane wind",
    ],
    "Tornado": ["a photo of a tornado", "a photo of homes flattened by a tornado"],
    "Earthquake": ["a photo of buildings collapsed in an earthquake"],
    "Extreme Weather": ["a photo of damage from an ice storm or blizzard"],
    fema.UNKNOWN_HAZARD: [
        "a photo of a house damaged by a storm",
        "a photo of fallen trees and power lines",
        "a photo of a house reduced to rubble",
        "a photo of a landslide",
    ],
}
OFF_TOPIC = {
    PictureKind.PHOTO: [
        "a photo of an ordinary street",
        "a photo of traffic on a road",
        "a photo of a building",
        "a photo of a landscape",
        "a photo of a lake or a beach",
        "a photo of a sunset",
        "a photo of a room",
        "a photo of food",
        "a photo of an animal",
        "a photo of a vehicle",
        "a photo of an object",
        "a photo of a crowd at an event",
        "a photo of officials at a meeting",
        "a photo of volunteers with donated supplies",
        "a photo of daily life in a village",
        "a photo of construction work",
        "a photo of a sports match",
    ],
    PictureKind.PORTRAIT: [
        "a portrait of a person",
        "a selfie",
        "a group of people posing for a photo",
    ],
    PictureKind.MEME: ["a meme", "a cartoon", "a quote written over a picture"],
    PictureKind.MAP: [
        "a map",
        "a weather forecast map",
        "a map of the area at risk of flood or fire",
    ],
    PictureKind.SCREENSHOT: [
        "a screenshot of text",
        "a screenshot of a social media post",
        "a screenshot of a video game",
        "a screenshot of a person speaking on the news",
    ],
    PictureKind.OTHER: [
        "a poster",
        "a poster with an appeal for disaster relief",
        "a notice with emergency information",
        "a printed document",
        "a logo",
        "a chart",
        "a product advertisement",
        "an illustration",
    ],
}
# The captions under None stand for pictures that show no lifeline.
LIFELINES: dict[str | None, list[str]] = {
    "Safety and Security": [
        "a photo of firefighters at a fire",
        "a photo of a boat rescue in a flood",
        "a photo of police and rescue workers at a disaster",
    ],
    "Food, Hydration, Shelter": [
        "a photo of houses surrounded by flood water",
        "a photo of a house damaged by a storm",
        "a photo of homes on fire",
        "a photo of a flooded room",
        "a photo of volunteers with donated supplies",
    ],
    "Health and Medical": ["a photo of a damaged hospital", "a photo of paramedics with a patient"],
    "Energy": ["a photo of downed power lines", "a photo of a damaged gas station"],
    "Communications": ["a photo of a collapsed cell tower"],
    "Transportation": [
        "a photo of a flooded street",
        "a photo of vehicles standing in flood water",
        "a photo of a washed-out road or a collapsed bridge",
        "a photo of a road blocked by fallen trees",
        "a photo of a flooded airport or railway",
    ],
    "Hazardous Materials": ["a photo of an oil or chemical spill"],
    "Water Systems": ["a photo of a broken water main pipe"],
    None: [
        "a photo of a wildfire",
        "a photo of smoke rising from a large fire",
        "a photo of the glow of a distant fire at night",
        "a photo of a river that has burst its banks",
        "a photo of flooded fields",
        "a photo of people wading through flood water",
        "a photo of a tornado",
    ],
}

CAPTIONS = sorted(
    {
        caption
        for answers in (DISASTERS, OFF_TOPIC, LIFELINES)
        for captions in answers.values()
        for caption in captions
    }
)
