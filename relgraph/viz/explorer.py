"""A notebook widget with sliders for the frame and ``d_th``."""

from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.relations import RelationObserver, Relations
from relgraph.viz.graph import draw_graph
from relgraph.viz.overlay import canvas_size

if TYPE_CHECKING:
    import ipywidgets

RUN_UP_SECONDS = 4  # replayed before the frame that is shown, so that a slider answers as fast in any length of video


def explore(
    tracks: BoxTable, frame_rate: float, image_size: tuple[int, int] | None = None, d_th: float = 15
) -> "ipywidgets.VBox":
    """Explore the relation graphs of tracks. The widget's children are the two sliders and the picture."""
    try:
        import ipywidgets
    except ImportError:
        raise InputError("the explorer needs ipywidgets: pip install 'relgraph[notebooks]'") from None
    if not len(tracks):
        raise InputError("there are no tracks to explore")
    frames, size = np.unique(tracks.frames).tolist(), image_size or canvas_size(tracks)
    observer_at = lru_cache(4)(lambda d_th: RelationObserver(frame_rate, image_size, d_th))

    def relations_at(frame: int, d_th: float) -> Relations:
        run_up = tracks[(tracks.frames <= frame) & (tracks.frames >= frame - RUN_UP_SECONDS * frame_rate)]
        return dict(observer_at(d_th).replay(run_up))[frame]

    def redraw(_: object = None) -> None:
        png = BytesIO()
        draw_graph(relations_at(frame.value, threshold.value), size=size).savefig(png, format="png", dpi=90)
        picture.value = png.getvalue()

    frame = ipywidgets.SelectionSlider(options=frames, value=frames[len(frames) // 2], description="frame")
    threshold = ipywidgets.FloatSlider(d_th, min=0, max=max(40, d_th), step=1, description="d_th")
    picture = ipywidgets.Image(format="png")
    for slider in (frame, threshold):
        slider.continuous_update = False
        slider.observe(redraw, "value")
    redraw()
    return ipywidgets.VBox([frame, threshold, picture])
