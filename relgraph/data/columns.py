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
    " det_conf detection_confidence bbox_score box_score certainty objectness",
    "class": "class_id category_id class cls category label class_name",
    "visibility": "visibility vis",
    "video": "video video_id video_name sequence sequence_name seq seq_name clip camera camera_id",
}
BOX_FORMS = (
    ("left", "top", "right", "bottom"),
    ("centre_x", "centre_y", "width", "height"),
    ("left", "top", "width", "height"),
)


def _plain(name: str) -> str:
    """A name without its case, punctuation and unit: ``Frame ID (n)`` is ``frameid``."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def find_columns(header: list[str]) -> dict[str, int]:
    """The position of each column that the header names. Of two spellings, the one listed first wins."""
    names = [_plain(name) for name in header]
    if {"x0", "x1"} <= set(names) and "x2" not in names:  # corners counted from 0
        names = [{"x1": "x2", "y1": "y2"}.get(name, name) for name in names]
    return {
        column: names.index(spelling)
        for column, spellings in SPELLINGS.items()
        for spelling in map(_plain, reversed(spellings.split()))
        if spelling in names
    }
