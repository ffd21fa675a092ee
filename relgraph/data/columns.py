"""The names that a box file's header may give its columns."""

import re

SPELLINGS = {
    "frame": "frame frame_id frame_idx frame_index frame_no frame_num frame_number frame_nr image_id",
    "id": "track_id tracker_id object_id obj_id person_id identity track id",
    "left": "x1 xmin left bb_left bbox_left bbox_x1 box_x1 xtl x0 bbox_x x",
    "top": "y1 ymin top bb_top bbox_top bbox_y1 box_y1 ytl y0 bbox_y y",
    "right": "x2 xmax right bb_right bbox_right bbox_x2 box_x2 xbr",
    "bottom": "y2 ymax bottom bb_bottom bbox_bottom bbox_y2 box_y2 ybr",
    "centre_x": "cx xc x_center center_x x_centre centre_x",
    "centre_y": "cy yc y_center center_y y_centre centre_y",
    "width": "w bb_width bbox_width bbox_w box_width width",
    "height": "h bb_height bbox_height bbox_h box_height height",
    "score": "score scores conf confidence prob probability det_score detection_score confidence_score conf_score"
    " det_conf det_confidence detection_confidence bbox_score box_score certainty objectness",
    "class": "class_id category_id label_id cls_id class cls category label class_name category_name label_name name",
    "visibility": "visibility vis",
    "predicted": "predicted",
    "video": "video video_id video_name sequence sequence_name seq seq_name clip camera camera_id",
}
# These often mean something else, so they give way to any other spelling.
VAGUE = ("id", "imageid", "personid", "x", "y", "objectness", "name")
# Parts of the names that are not listed, and names that are known to be neither a score nor a class.
HINTS = {"score": "conf|score|prob|likelihood", "class": "class|cls|categ|label|type|kind|species"}
UNRELATED = r"(unnamed\d*|index|[xyz]|.*(time|sec|occlu|trunc|world).*|t|ts)?"
BOX_FORMS = (
    ("left", "top", "right", "bottom"),
    ("centre_x", "centre_y", "width", "height"),
    ("left", "top", "width", "height"),
)


def plain(name: str) -> str:
    """A name without its case, punctuation and unit: ``Frame ID (n)`` is ``frameid``."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def find_columns(header: list[str]) -> dict[str, list[int]]:
    """The positions of the columns that could be each field, for the fields that the header names."""
    names = [plain(name) for name in header]
    if {"x0", "x1"} <= set(names) and "x2" not in names:  # corners counted from 0
        names = [{"x1": "x2", "y1": "y2"}.get(name, name) for name in names]
    found: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        if name in _FIELDS:
            found.setdefault(_FIELDS[name], []).append(position)
    return found


_FIELDS = {plain(spelling): field for field, spellings in SPELLINGS.items() for spelling in spellings.split()}
