"""All that the engine remembers of one stream."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch_geometric.data import Data

from relgraph.errors import InputError
from relgraph.motion.kalman import decode
from relgraph.nn.relation_model import SHIPPED, GraphInputs, RelationModel
from relgraph.tracking.picture import sketches
from relgraph.tracking.relation.appearance import Appearance
from relgraph.tracking.relation.history import History
from relgraph.tracking.relation.records import SCENE_COLUMNS
from relgraph.tracking.state import State, read_state, write_state
from relgraph.tracking.stream import Stream
from relgraph.tracking.table import Table


class LastGraph(NamedTuple):
    """The batch of a stream's last step, and its place among that batch's streams."""

    batch: GraphInputs[np.ndarray]
    place: int


class Memory:
    """A stream, with what the relation tracker keeps beside its table of tracks.

    Attributes:
        stream: The tracks, the clock and the counters.
        hidden: The network's recurrent state, a row for each track.
        scene: One row, with the stream's running means.
        last_graph: The graph of the last step.
        sketches: The last image, for the camera's motion.
        skipped: The ``seconds`` and the 3x3 ``warp`` of the frames that the detector has skipped since the last step.
    """

    def __init__(self, stream: Stream, model: RelationModel) -> None:
        self.stream, self.hidden = stream, np.zeros((0, model.hidden_channels), np.float32)
        self.model = model
        self.last_graph: LastGraph | None = None
        self.scene = Table(**SCENE_COLUMNS)
        self.scene.append(1)
        self.history, self.appearance = History(), Appearance()
        self.sketches, self.skipped = sketches(), Table(seconds=0.0, warp=np.eye(3))

    def graph(self) -> Data:
        """The last step's graph, with the tracks' ``ids``, ``boxes`` and embeddings ``r``. It is empty before one."""
        if self.last_graph is None:
            return Data(num_nodes=0)
        (batch, place), tracks = self.last_graph, self.stream.tracks
        rows = slice(*batch.ptr[place : place + 2])
        own = (batch.edge_index[1] >= rows.start) & (batch.edge_index[1] < rows.stop)
        return Data(
            x=torch.tensor(batch.x[rows]),
            edge_index=torch.tensor(batch.edge_index[:, own] - rows.start).contiguous(),
            edge_attr=torch.tensor(batch.edge_attr[own]),
            ids=torch.tensor(tracks.id.copy()),
            boxes=torch.tensor(decode(tracks.point), dtype=torch.float32),
            r=torch.tensor(self.model.split(self.hidden)[1]),
        )

    def tables(self) -> dict[str, Table]:
        """The tables beside the stream's."""
        return {"last_frame": self.sketches, "skipped": self.skipped, "scene": self.scene}

    def state(self) -> State:
        """All state but the counters."""
        arrays = {
            "network": {"hidden": self.hidden},
            "history": vars(self.history),
            "appearance": vars(self.appearance),
        }
        return self.stream.state() | {name: table.columns() for name, table in self.tables().items()} | arrays


def save_memories(path: str | Path, kind: str, model: RelationModel, memories: Mapping[Any, Memory]) -> None:
    """Write the state of a tracker's streams, with their names and the model's."""
    state: State = {}
    streams = []
    for index, (name, memory) in enumerate(memories.items()):
        state |= {f"{index}.{part}": columns for part, columns in memory.state().items()}
        stream = memory.stream
        source = {
            "frame_rate": float(stream.frame_rate),
            "image_size": stream.image_size and [*map(float, stream.image_size)],
        }
        streams.append({"name": name, "counters": vars(stream.counters)} | source)
    write_state(path, kind, state, {"model": model.name, "fingerprint": model.fingerprint(), "streams": streams})


def load_memories(path: str | Path, kind: str, model: RelationModel, like: Stream) -> dict[Any, Memory]:
    """Read what :func:`save_memories` wrote. The streams take the settings that were not saved from ``like``.

    When a release has replaced the shipped model of the saved name, the tracks keep their identities and filters,
    and their recurrent state starts afresh.
    """
    state, facts = read_state(path, kind)
    if "streams" not in facts:
        state, facts = _from_format_1(state, facts, model, like)
    same_model = model.is_named_by(facts["fingerprint"])
    if not (same_model or (facts["model"] == model.name and model.name in SHIPPED)):
        raise InputError(f"{path} was saved under the model {facts['model']}, not {model.name}")
    memories = {}
    for index, saved in enumerate(facts["streams"]):
        own = {key.partition(".")[2]: columns for key, columns in state.items() if key.startswith(f"{index}.")}
        size = saved["image_size"] and tuple(saved["image_size"])
        memory = memories[saved["name"]] = Memory(
            Stream(saved["frame_rate"], size, like.min_score, like.columns), model
        )
        for part, table in (("tracks", memory.stream.tracks), ("scene", memory.scene)):
            own[part] = table.completed(own[part])
        memory.stream.restore(path, own, saved["counters"], **memory.tables())
        vars(memory.history).update(own["history"])
        vars(memory.appearance).update(own["appearance"])
        memory.hidden = np.zeros((len(memory.stream.tracks), model.hidden_channels), np.float32)
        if same_model:
            if (hidden := own["network"]["hidden"]).shape != memory.hidden.shape:
                raise InputError(f"{path} was saved under another model than {model.name}")
            memory.hidden = hidden
    return memories


def _from_format_1(state: State, facts: dict[str, Any], model: RelationModel, like: Stream) -> tuple[State, dict]:
    """Format 1 held one stream, kept more in its table of tracks, and did not name its model."""
    old, count = state["tracks"], len(state["tracks"]["id"])
    tracks = old | {"correction": old["surprise"], "mean_score": old["record"][:, :3], "mean_seen": old["record"][:, 3]}
    tracks |= {"anchor": old["last"], "point": old["last"], "votes": old["hits"], "belief": np.where(old["id"], 0.7, 0)}
    history = state["stream"] | {"label": np.full(len(state["stream"]["score"]), old["label"][0] if count else -1)}
    parts = Memory(Stream(like.frame_rate, None, like.min_score, like.columns), model).state() | state
    parts |= {
        "tracks": tracks,
        "history": history,
        "network": {"hidden": np.hstack([old["v"], old["r"], old["outlook"]])},
    }
    parts["appearance"]["embedding"] = old.get("look", np.zeros((0, 0), np.float32))
    saved = {"name": None, "frame_rate": like.frame_rate, "image_size": like.image_size} | facts
    whose = {"model": model.name, "fingerprint": None if model.name in SHIPPED else model.fingerprint()}
    return {f"0.{name}": columns for name, columns in parts.items()}, whose | {"streams": [saved]}
