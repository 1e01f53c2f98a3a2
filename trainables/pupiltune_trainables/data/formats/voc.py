"""Pascal VOC: an XML file of boxes for each image."""

from xml.etree import ElementTree

from pupiltune_trainables.data import limits
from pupiltune_trainables.data.formats.reading import reading
from pupiltune_trainables.data.items import Label
from pupiltune_trainables.data.layers import Canvas, Layer

KIND = "Pascal VOC annotations"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def recognises(path: str) -> bool:
    with reading(path, KIND):
        return b"<bndbox>" in limits.read_bytes(path)


def read_boxes(label: Label, canvas: Canvas) -> list[Layer]:
    """Corners are taken as written: today's tools do not count from 1, as the challenge did."""
    with reading(label.path, KIND):
        root = _parse(label.path)
        if given := _size(root):
            canvas.check_size(*given, label.path)
        return [
            canvas.box_layer(_text(shape, "name"), [_text(shape, f"bndbox/{key}") for key in _CORNERS])
            for shape in root.findall("object")
        ]


def size(label: Label) -> tuple[int, int] | None:
    return _size(_parse(label.path))


def _parse(path: str) -> ElementTree.Element:
    root = ElementTree.fromstring(limits.read_bytes(path).strip())
    if root.tag != "annotation":
        raise ValueError(f"it holds <{root.tag}>, and not <annotation>")
    return root


def _size(root: ElementTree.Element) -> tuple[int, int] | None:
    """Some tools write 0 where they could not open the image."""
    height, width = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("height", "width"))
    return (height, width) if height and width else None


def _text(shape: ElementTree.Element, path: str) -> str:
    if (text := shape.findtext(path)) is None:
        raise KeyError(path)
    return text
