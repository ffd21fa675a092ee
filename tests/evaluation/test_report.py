import pytest

from relgraph.evaluation.report import CURVE, METRICS, as_csv, as_latex, as_markdown, cells, summarise
from relgraph.pipeline.config import load_config
from relgraph.record import Record
from relgraph.viz.sweep import plot_sweep


def job(hota, d_th, *overrides, status="finished"):
    scores = {"COMBINED": dict.fromkeys((*METRICS, *CURVE), hota)}
    result = {"data": "real", "online": True, "model": "default", "cameras": {}, "scores": scores}
    config = load_config(["experiment=d_th", f"model.d_th={d_th}", *overrides])
    return Record(config, status, result=result | {"d_th": d_th, "mean_degree": d_th / 10})


def test_seeds_are_averaged_and_thresholds_sorted_as_numbers():
    table = summarise([job(50, 10), job(54, 10, "seed=1"), job(0, 10, "seed=2", status="started"), job(40, 5)])
    columns = ["d_th", "seeds", "unfinished", "mean_degree", "HOTA"]
    assert table[columns].to_numpy().tolist() == [[5, 1, 0, 0.5, 40], [10, 2, 1, 1, 52]]
    assert table["HOTA_std"][1] == pytest.approx(8**0.5)
    assert "| relation | default | 10 | 2 | 1 | 1.00 | 52.00 ± 2.83 |" in as_markdown(cells(table))
    assert plot_sweep(table).axes[0].lines[0].get_xydata().tolist() == [[5, 40], [10, 52]]


def test_jobs_on_a_folder_that_changed_are_not_pooled():
    jobs = [job(50, 5), job(60, 5, "seed=1")]
    jobs[0].inputs, jobs[1].inputs = {"validation": ["a", "b"]}, {"validation": ["a"]}
    assert summarise(jobs)["checksum.validation"].nunique() == 2


def test_other_settings_split_rows_and_their_text_stays_text():
    table = summarise([job(50, 5), job(60, 5, "data.root='=<b>|$_x$&'")])
    assert sorted(table["HOTA"]) == [50, 60]
    assert ",'=<b>" in as_csv(table)
    assert r"=\<b\>\|\$\_x\$\&" in as_markdown(cells(table))
    assert r"=\textless{}b\textgreater{}\textbar{}\$\_x\$\&" in as_latex(cells(table))
    plot_sweep(table).draw_without_rendering()
