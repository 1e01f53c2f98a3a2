"""What we know of the public datasets: their classes, and how to tell them by their files."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

BACKGROUND, INSTRUMENT = "background", "instrument"


@dataclass(frozen=True)
class Known:
    title: str
    classes: list[str]
    ids: list[str] = field(default_factory=list)  # what the values of its masks stand for
    mapping: dict[str, str] = field(default_factory=dict)  # from those, and from its titles, to `classes`


# Ghamsarian et al., Sci Data 2024. Its "Cornea" is what Faraji et al. call the iris.
_ANATOMY = {"Cornea": "iris", "Pupil": "pupil", "Lens": "lens"}
_TOOLS = [
    *("Slit Knife", "Incision Knife", "Gauge", "Spatula", "Capsulorhexis Cystotome", "Capsulorhexis Forceps"),
    *("Katena Forceps", "Phacoemulsification Tip", "Irrigation-Aspiration", "Lens Injector"),
]
_FIVE, _TWO = [BACKGROUND, *_ANATOMY.values(), INSTRUMENT], [BACKGROUND, INSTRUMENT]
PAINTING_ORDER = [*_ANATOMY, *_TOOLS]
STRAY_TITLES = {"cornea1", "pupil1"}  # they double a real polygon, and the makers' script skips them
GROUP_SPELLINGS = {"case 53153": "case 5315"}  # the folder case_5315 holds frames named case_53153_NN
CATARACT_1K = Known("Cataract-1K", _FIVE, _FIVE, _ANATOMY | dict.fromkeys(_TOOLS, INSTRUMENT))
CATARACT_1K_INSTRUMENTS = Known(
    "Cataract-1K's instruments",
    _TWO,
    _FIVE,
    dict.fromkeys([*_ANATOMY, *_ANATOMY.values()], BACKGROUND) | dict.fromkeys(_TOOLS, INSTRUMENT),
)
_CATARACT_1K_BINARY = Known("Cataract-1K's instrument masks", _TWO, _TWO)

# Grammatikopoulou et al., Med Image Anal 2021, in id order. True where Cataract-1K has such an instrument.
_CADIS = {
    **dict.fromkeys(["Pupil", "Surgical Tape", "Hand", "Eye Retractors", "Iris", "Skin", "Cornea"], False),
    "Hydrodissection Cannula": True,
    "Viscoelastic Cannula": True,
    "Capsulorhexis Cystotome": True,
    "Rycroft Cannula": True,
    "Bonn Forceps": True,
    "Primary Knife": True,
    "Phacoemulsifier Handpiece": True,
    "Lens Injector": True,
    "I/A Handpiece": True,
    "Secondary Knife": True,
    "Micromanipulator": True,
    "I/A Handpiece Handle": True,
    "Capsulorhexis Forceps": True,
    "Rycroft Cannula Handle": True,
    "Phacoemulsifier Handpiece Handle": True,
    "Capsulorhexis Cystotome Handle": True,
    "Secondary Knife Handle": True,
    "Lens Injector Handle": True,
    "Suture Needle": False,
    "Needle Holder": False,
    "Charleux Cannula": True,
    "Primary Knife Handle": True,
    "Vitrectomy Handpiece": False,
    "Mendez Ring": False,
    "Marker": False,
    "Hydrodissection Cannula Handle": True,
    "Troutman Forceps": False,
    "Cotton": False,
    "Iris Hooks": False,
}
CADIS = Known(
    "CaDIS",
    _TWO,
    list(_CADIS),
    {title: INSTRUMENT if counts else BACKGROUND for title, counts in _CADIS.items()},
)

# Fox, Taschwer and Schoeffmann, CBMS 2020, dataset 1.
_CATINSTSEG_TOOLS = [
    *("slit knife", "angled incision knife", "katena forceps", "27 gauge cannula", "capsulorhexis forceps"),
    *("cannula", "phaco tip", "spatula", "I/A handpiece", "cartridge"),
]
CATINSTSEG = Known(
    "CatInstSeg", _TWO, [], dict.fromkeys(_CATINSTSEG_TOOLS, INSTRUMENT) | {"eye retractors": BACKGROUND}
)

# Bernard et al., IEEE TMI 2018.
_HEART = [BACKGROUND, "right ventricle", "myocardium", "left ventricle"]
ACDC = Known("ACDC", _HEART, _HEART)


def ready(name: str, values: Collection[int]) -> Known:
    if name == "cataract-1k-instruments":
        return _CATARACT_1K_BINARY if is_binary(values) else CATARACT_1K_INSTRUMENTS
    return {"cataract-1k": CATARACT_1K, "cadis-instruments": CADIS, "catinstseg-instruments": CATINSTSEG}[
        name
    ]


def is_binary(values: Collection[int]) -> bool:
    return bool(values) and any(set(values) <= {0, white} for white in (1, 255, 65535))


def recognise(stem: str, values: Collection[int], titles: Collection[str]) -> list[Known]:
    """The readings that fit a frame's name, the masks' values and the shapes' titles; the usual one first."""
    of_cataract_1k = re.fullmatch(r"case_?5\d{3,4}_\d+", stem)
    ours = set(titles).intersection(PAINTING_ORDER)
    if ours and (of_cataract_1k or ("Cornea" in ours and set(titles) <= ours | STRAY_TITLES)):
        return [CATARACT_1K, CATARACT_1K_INSTRUMENTS]
    if {"angled incision knife", "27 gauge cannula"} & {title.casefold() for title in titles}:
        return [CATINSTSEG]
    if of_cataract_1k and is_binary(values):
        return [_CATARACT_1K_BINARY]
    if of_cataract_1k and 4 in values:
        return [CATARACT_1K, CATARACT_1K_INSTRUMENTS]
    if re.fullmatch(r"Video\d+_frame\d+", stem) and max(values, default=0) >= 6:
        return [CADIS]
    if re.fullmatch(r"patient\d{3}_frame\d\d_slice_\d+", stem) and 3 in values:
        return [ACDC]
    return []
