import inspect

import pytest
from hydra.core.global_hydra import GlobalHydra

from relgraph.data.sequence import Sequence
from relgraph.detection import loading
from relgraph.detection.compact import compact_faster_rcnn
from relgraph.errors import InputError
from relgraph.nn.relation_model import RelationModel
from relgraph.pipeline.config import GROUPS, load_config, options
from relgraph.pipeline.parts import Pipeline
from relgraph.record import job_name
from relgraph.tracking.relation.engine import Engine
from relgraph.tracking.reltracktor import RelTracktor
from relgraph.tracking.tracktor import Tracktor, TracktorSettings

SEQUENCE = Sequence("a", 25, range(1, 2), (64, 48))
CHOICES = [[f"{group}={option}"] for group in GROUPS for option in options(group)]
CHOICES += [["tracker=reltracktor", f"model={model}"] for model in ("no_edges", "paper")]


def parameters(target):
    """Those of a tracker, with any that it passes on as **settings."""
    found = dict(inspect.signature(target).parameters)
    if found.pop("settings", None):
        return parameters(TracktorSettings if target is Tracktor else target.__mro__[1]) | found
    return found


@pytest.fixture(scope="module")
def detector():
    return loading.load_detector()


@pytest.mark.parametrize("overrides", CHOICES, ids=" ".join)
def test_every_config_builds_a_tracker_with_its_default_settings(overrides, detector):
    pipeline = Pipeline(load_config(overrides))
    pipeline.detector = detector
    assert type(pipeline.tracker(SEQUENCE)) is pipeline.kind
    supplied = ("frame_rate", "image_size", "detector", "model", "d_th", "device", "heads")
    settings = {key: value for key, value in pipeline.config["tracker"].items() if key not in ("name", "_target_")}
    arguments = parameters(pipeline.kind) | (parameters(Engine) if pipeline.kind is RelTracktor else {})
    assert settings.pop("needs_model", False) == ("model" in arguments)
    assert settings == {name: known.default for name, known in arguments.items() if name not in supplied}


def test_every_detector_builds(monkeypatch):
    asked, model = [], compact_faster_rcnn()
    monkeypatch.setattr(loading, "_download", lambda name: asked.append(name) or model)
    for name in options("detector"):
        target = ["detector.target=numpy.mean"] * (name == "callable")
        assert callable(Pipeline(load_config([f"detector={name}", *target])).detector)
    assert asked == sorted(loading.COCO_MODELS)


@pytest.mark.parametrize(
    ("overrides", "kind"),
    [
        ("tracker=reltracktor", "RelTracktor"),
        ("tracker=reltracktor model=no_edges", "RelTracktor"),
        ("tracker=reltracktor model=paper_tuned", "PaperRelTracktor"),
        ("experiment=d_th", "RelationTracker"),
        ("experiment=d_th model=paper", "PaperRelTracktor"),
        ("experiment=table2 row=base", "Tracktor"),
        ("experiment=table2 row=no_edges", "PaperRelTracktor"),
    ],
)
def test_the_model_decides_which_reltracktor(overrides, kind):
    assert Pipeline(load_config(overrides.split())).kind.__name__ == kind


def test_own_weights_keep_their_d_th_unless_it_is_given(tmp_path):
    path = tmp_path / "my [é], a=b.safetensors"
    RelationModel(channels=8, d_th=7).save(path)
    assert Pipeline(load_config([f"model.weights={path}"])).model.d_th == 7
    assert Pipeline(load_config([f"model.weights={path}", "model.d_th=0"])).model.d_th == 0
    with pytest.raises(InputError, match=r"not trained with model\.channels=16"):
        Pipeline(load_config([f"model.weights={path}", "model.channels=16"])).tracker(SEQUENCE)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.dth=5", "did you mean model.d_th?"),
        ("d_th=5", "did you mean model.d_th?"),
        ("traker=sort", "did you mean tracker?"),
        ("tracker=srot", "did you mean sort?"),
        ("tracker=sort tracker.min_overlp=0.1", "did you mean tracker.min_overlap?"),
        ("tracker.patience=long", "tracker.patience must be a number, not 'long'"),
        ("tracker=tracktor tracker.align=no", "tracker.align must be true or false, not 'no'"),
        ("tracker.patience=null", "tracker.patience must be a number, not None"),
        ("detector.size=big", "detector.size must be a whole number"),
        ("tracker=tracktor +detector.depth=1", "detector.depth does not apply"),
        ("tracker=tracktor +tracker.depth=1", "tracker.depth does not apply"),
        ("+model.depth=1", "not trained with model.depth=1"),
        ("+tracker.speed=1", "tracker.speed does not apply"),
        ("model.d_th=nan", "model.d_th must be a number"),
        ("model.d_th=[", "cannot read model.d_th=["),
        ("interpolate=-1", "interpolate must be"),
        ("tracker=relation model=paper", "use tracker=reltracktor"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(overrides, message):
    with pytest.raises(InputError) as caught:
        Pipeline(load_config(overrides.split())).tracker(SEQUENCE)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_composing_twice_leaves_no_state():
    assert load_config(["experiment=d_th"]) == load_config(["experiment=d_th"])
    assert not GlobalHydra.instance().is_initialized()


def test_a_job_is_named_by_what_decides_its_result():
    def name(*overrides):
        return job_name(load_config(["experiment=d_th", *overrides]))

    assert name("model.d_th=5") == name("seed=0", "model.d_th=5.0", "trainer.save_seconds=1")
    assert name() != name("train.steps=7")
    assert "/" not in name("model.d_th=../up")


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ("experiment=evaluate tracker=flow", "flow-99134a77"),
        ("experiment=evaluate tracker=greedy", "greedy-0fafd40f"),
        ("experiment=evaluate tracker=hungarian", "hungarian-162e2195"),
        ("experiment=evaluate tracker=relation", "relation-428cf707"),
        ("experiment=evaluate tracker=reltracktor", "reltracktor-a8705502"),
        ("experiment=evaluate tracker=sort", "sort-5ba2766c"),
        ("experiment=evaluate tracker=sort tracker._target_=relgraph.moved.SortTracker", "sort-5ba2766c"),
        ("experiment=evaluate tracker=tracktor", "tracktor-9f92ab03"),
        ("experiment=d_th model.d_th=5 seed=1", "relation-d_th_5-seed_1-1839b3cc"),
        ("experiment=table2 row=rel_20", "reltracktor-paper-d_th_20-seed_0-61175882"),
        ("experiment=detector", "relation-seed_0-7f610246"),
    ],
)
def test_a_job_has_the_folder_that_the_first_release_gave_it(overrides, name):
    """A new setting belongs in record.ADDED_SETTINGS."""
    assert job_name(load_config(overrides.split())) == name


def test_the_first_releases_recipe_has_its_folder_too():
    shares = {
        "dpm": 0.08,
        "frcnn": 0.11,
        "sdp": 0.1,
        "yolox": 0.2,
        "compact": 0.05,
        "groups": 0.05,
        "dance": 0.3,
        "sports": 0.11,
    }
    config = load_config(["experiment=shipped", *(f"data.mix.{name}.share={share}" for name, share in shares.items())])
    del config["data"]["mix"]["cars"]
    assert job_name(config) == "relation-seed_0-4a57e634"


def test_an_added_setting_counts_once_it_is_changed():
    names = [job_name(load_config(["experiment=evaluate", f"++tracker.min_score={floor}"])) for floor in (0.15, 0.3)]
    assert names[0] == "relation-428cf707" != names[1]
