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


def pixels(page, canvas, x, y, width=1, height=1):
    """The red, green, blue and alpha of each pixel of a part of the window, from the canvas that is there."""
    place = page.place(canvas)
    area = f"{x - place['x']}, {y - place['y']}, {width}, {height}"
    data = page.value(f"[...document.querySelector('{canvas}').getContext('2d').getImageData({area}).data].join()")
    numbers = list(map(int, data.split(",")))
    return [tuple(numbers[at:at + 4]) for at in range(0, len(numbers), 4)]


def in_sight(page, selector):
    """The text of each element whose middle the user can see, with its width."""
    return page.each(selector, """(({x, y, width, height}) =>
        it.contains(document.elementFromPoint(x + width / 2, y + height / 2)) ? [it.textContent, width] : null
    )(it.getBoundingClientRect())""")


def spy_on_labels(page):
    """Gathers what is written on the graph from now on in `labels`, and the colour under it in `grounds`."""
    page.value("""labels = []; grounds = []; CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        if (this.canvas.id == 'strip') return;
        labels.push(text);
        grounds.push([this.fillStyle, [...this.getImageData(x, y, 1, 1).data]]);
    }; 0""")
