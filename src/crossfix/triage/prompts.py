"""The captions that a picture is compared with, under the answer that each stands for."""

from enum import StrEnum

from crossfix import fema


class Kind(StrEnum):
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
        "a photo of a river in flood",
        "an aerial photo of flooded land",
        "a photo of a boat rescue in a flood",
    ],
    "Wildfire": [
        "a photo of a wildfire",
        "a photo of a building on fire",
        "a photo of smoke rising from a large fire",
        "a photo of firefighters at a fire",
        "a photo of burned ruins after a fire",
        "a photo of a burnt-out car",
    ],
    "Tropical Cyclone": ["a photo of hurricane wind and storm surge"],
    "Tornado": ["a photo of a tornado"],
    "Earthquake": ["a photo of buildings collapsed in an earthquake"],
    "Extreme Weather": ["a photo of damage from an ice storm or blizzard"],
    fema.UNKNOWN_HAZARD: [
        "a photo of a house damaged by a storm",
        "a photo of fallen trees and power lines",
        "a photo of a landslide",
    ],
}
OFF_TOPIC = {
    Kind.PHOTO: [
        "a photo of an ordinary street",
        "a photo of a building",
        "a photo of a landscape",
        "a photo of a lake or a beach",
        "a photo of a sunset",
        "a photo of a room",
        "a photo of food",
        "a photo of an animal",
        "a photo of a vehicle",
        "a photo of a crowd at an event",
        "a photo of a press conference",
    ],
    Kind.PORTRAIT: ["a portrait of a person", "a selfie", "people posing for a photo"],
    Kind.MEME: ["a meme", "a cartoon"],
    Kind.MAP: ["a map", "a weather forecast map"],
    Kind.SCREENSHOT: ["a screenshot of text", "a screenshot of a website"],
    Kind.OTHER: ["a poster", "a logo", "a chart", "a product advertisement"],
}
LIFELINES: dict[str | None, list[str]] = {
    "Safety and Security": [
        "a photo of firefighters at a fire",
        "a photo of a boat rescue in a flood",
    ],
    "Food, Hydration, Shelter": [
        "a photo of houses surrounded by flood water",
        "a photo of a house damaged by a storm",
    ],
    "Transportation": ["a photo of a flooded street"],
    "Energy": ["a photo of fallen trees and power lines"],
    None: ["a photo of a wildfire", "a photo of a river in flood"],
}
DAMAGE: dict[str | None, list[str]] = {
    "Major": ["a photo of houses surrounded by flood water", "a photo of a building on fire"],
    "Destroyed": ["a photo of burned ruins after a fire"],
    None: ["a photo of a wildfire", "a photo of a river in flood"],
}

CAPTIONS = sorted(
    {
        caption
        for answers in (DISASTERS, OFF_TOPIC, LIFELINES, DAMAGE)
        for captions in answers.values()
        for caption in captions
    }
)
