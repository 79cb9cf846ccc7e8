"""Reads the page of `flame` in a browser."""

from harness import stint
from reading import words

ROW = 19


def show(page, *flags, fragment=""):
    stint("flame", *flags)
    page.open("flame.html", fragment)


def spot(page, row, share):
    """A point in a row of the graph, counted from its root, at a share of its width."""
    place = page.place("#graph-canvas")
    inverted = page.text("#shows [aria-pressed=true]") == "Inverted"
    offset = (row + 0.5) * ROW
    return place["x"] + place["width"] * share, place["top"] + offset if inverted else place["bottom"] - offset


def tip(page, row, share):
    page.mouse("Moved", *spot(page, row, share))
    return page.each("#tip div", "it.textContent")


def colour(page, row, share, down=-8):
    """Which of red, green and blue is strongest and which is weakest, some pixels down from a frame's middle."""
    (x, y), place = spot(page, row, share), page.place("#graph-canvas")
    at = f"{x - place['x']}, {y - place['y'] + down}"
    pixel = page.value(f"[...document.getElementById('graph-canvas').getContext('2d').getImageData({at}, 1, 1).data]")
    ranked = sorted(zip(pixel, "rgb"))
    return ranked[2][1] + ranked[0][1]


def functions(page):
    """Self and Total, by name, in the table's order."""
    return {row[4]: (row[0], row[2]) for row in page.rows("#function-rows")}


def reported(*flags):
    rows = words("report", "-g", "none", "--sort", "sym", "--percentage", "relative", *flags)
    return {" ".join(name): (own, children) for children, own, _, *name in rows}
