"""Synthetic screenshots of a post around a real photo. Only the `tune` layouts chose anything."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

WORDS = "just saw this near our place stay safe everyone cannot believe it today".split()  # noqa: SIM905


class Layout(NamedTuple):
    size: tuple[int, int]
    picture: tuple[int, int, int, int]  # left, top, right, bottom
    page: str
    ink: str
    bar: str | None = None  # the colour of the app's title and navigation bars
    card: str | None = None  # the colour of a card or bubble behind the post
    fades_to: str | None = None  # the page's colour at the bottom, if it is a gradient
    radius: int = 0
    font: int = 28
    thumbnails: bool = False


LAYOUTS = {
    "tune": {
        "light": Layout((750, 1624), (24, 420, 726, 900), "white", "black", radius=24),
        "dark": Layout((750, 1334), (0, 260, 750, 820), "black", "white"),
        "cards": Layout((720, 1560), (30, 520, 690, 960), "#e4e6eb", "#111", "#3b5998", "white"),
        "desktop": Layout((1440, 900), (440, 250, 1000, 620), "white", "#222", "#ddd", font=16),
        "fade": Layout((750, 1334), (50, 400, 700, 900), "#246", "white", fades_to="#9cb"),
    },
    "report": {
        "thread": Layout((828, 1792), (140, 760, 800, 1130), "#15202b", "#eee", radius=32),
        "chat": Layout((720, 1600), (170, 500, 690, 890), "#ece5dd", "#111", "#075e54", "#dcf8c6"),
        "square": Layout((1080, 2340), (0, 380, 1080, 1460), "#fafafa", "#262626", font=40),
        "story": Layout((720, 1280), (90, 430, 630, 830), "#833ab4", "white", fades_to="#fcb045"),
        "forum": Layout(
            (1170, 2532), (48, 640, 1122, 1300), "#030303", "#d7dadc", "#ff4500", "#1a1a1b", font=44
        ),
        "news": Layout(
            (1920, 1080),
            (300, 330, 1100, 800),
            "#f6f6f6",
            "black",
            "#b00",
            font=20,
            thumbnails=True,
        ),
    },
}


def screenshot(photo, layout, rng):
    width, height = layout.size
    left, top, right, bottom = layout.picture
    ends = layout.page, layout.fades_to or layout.page
    page = ImageOps.colorize(Image.linear_gradient("L").resize(layout.size), *ends)
    draw, line = ImageDraw.Draw(page), round(1.4 * layout.font)
    if layout.card:
        card = left - 20, top - 7 * line, right + 20, bottom + 4 * line
        draw.rounded_rectangle(card, 16, layout.card)
    if layout.bar:
        draw.rectangle((0, 0, width, 3 * line), layout.bar)
        draw.rectangle((0, height - 2 * line, width, height), layout.bar)
    draw.text((24, 10), "9:41        Post", layout.ink, font_size=layout.font)

    margin = max(left, 24)
    for y in [*range(top - line, 4 * line, -line), *range(bottom + 10, height - 3 * line, line)]:
        if rng.random() < 0.25:
            draw.ellipse((margin, y, margin + line, y + line - 4), tuple(rng.integers(256, size=3)))
            draw.text((margin + 2 * line, y), "Sam Rivera · 2h", "grey", font_size=layout.font)
        elif rng.random() < 0.8:
            words = " ".join(rng.choice(WORDS, 12))[: 2 * (right - margin) // layout.font]
            draw.text((margin, y), words, layout.ink, font_size=layout.font)
    if layout.thumbnails:
        for y in range(top, bottom, 180):
            blobs = Image.fromarray(rng.integers(256, size=(6, 8, 3), dtype=np.uint8))
            page.paste(blobs.resize((240, 150)), (right + 120, y))

    corners = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, *corners.size), layout.radius, 255)
    page.paste(ImageOps.fit(photo, corners.size), (left, top), corners)
    return page
