"""Checkpoints written by the real libraries get the right state."""

import json
import sys
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from logdoctor.errors import InputError
from logdoctor.weights import tensors
from logdoctor.weights.check import check_save, last_finite, to_dict
from logdoctor.weights.find import find_saves, step_in_name

NAN, INF = float("nan"), float("inf")


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="torch is not installed")


def write(path, dtype=np.float32, **values):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: np.array(value, dtype) for name, value in values.items()}, path)
    return path


def check(path):
    [result] = list(map(check_save, find_saves([path])))
    return result


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("checkpoint-150", 150),
        ("step200.pt", 200),
        ("epoch=3-step=400-v1.ckpt", 400),
        ("global_step1000", 1000),
        ("iter_0002000", 2000),
        ("checkpoint_3_9000.pt", 9000),
        ("G_5000.pth", 5000),
        ("best_model_1234.pth", 1234),
        ("epoch_12.pth", None),
        ("checkpoint12.pt", None),
        ("resnet50.pth", None),
        ("model-val_loss=0.25.ckpt", None),
    ],
)
def test_the_step_in_a_name(name, step):
    assert step_in_name(name) == step


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_a_run_of_safetensors_without_torch(tmp_path, monkeypatch, dtype):
    monkeypatch.setitem(sys.modules, "torch", None)
    for step, value in {50: 1, 100: 2, 150: NAN, 200: INF}.items():
        write(tmp_path / f"checkpoint-{step}/model.safetensors", dtype, good=[1, 2], empty=[], w=[[1, value]])
    checked = list(map(check_save, find_saves([tmp_path])))
    assert [one.state for one in checked] == ["finite", "finite", "non-finite", "non-finite"]
    assert last_finite(checked).save.step == 100
    path = str(tmp_path / "checkpoint-150")
    entry = {"path": path, "step": 150, "state": "non-finite", "tensors": ["w"], "reason": None}
    assert json.loads(json.dumps(to_dict([checked[2]]))) == {"schema_version": 1, "checkpoints": [entry]}


@pytest.mark.parametrize(
    ("name", "values", "state"),
    [
        ("h.0.attn.bias", [[0, -INF], [0, 0]], "finite"),
        ("alibi_mask", [-1, -INF], "finite"),
        ("best_loss", INF, "finite"),
        ("observer.min_val", INF, "finite"),
        ("causal_mask", [0, NAN], "non-finite"),
        ("mask_head.weight", [1, -INF], "non-finite"),
        ("head.bias", [1, -INF], "non-finite"),
        ("logit_scale", INF, "non-finite"),
        ("loss.log_sigma", NAN, "non-finite"),
        ("score.weight", [INF], "non-finite"),
    ],
)
def test_only_what_nobody_meant_is_spoilt(tmp_path, name, values, state):
    assert check(write(tmp_path / "a.safetensors", **{name: values})).state == state


def test_shards_are_one_save_and_a_missing_one_is_damage(tmp_path):
    write(tmp_path / "model-00001-of-00002.safetensors", a=[1])
    assert "only 1 of the 2 shards" in check(tmp_path).reason
    write(tmp_path / "model-00002-of-00002.safetensors", b=[1])
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"a": "model-00001-of-00002.safetensors"}}))
    assert (check(tmp_path).state, check(tmp_path).tensors_checked) == ("finite", 2)
    index.write_text(json.dumps({"weight_map": {"c": "gone.safetensors"}}))
    assert check(tmp_path).state == "damaged"


@pytest.mark.parametrize("kept", [0, 5, 30, -1])
def test_a_cut_safetensors_file_is_damaged(tmp_path, kept):
    path = write(tmp_path / "a.safetensors", w=[1] * 50)
    path.write_bytes(path.read_bytes()[:kept])
    assert check(path).state == "damaged"


@pytest.mark.parametrize("shape", [(1_000_001,), (1, 3, 333_333), (1001, 999)])
def test_a_large_tensor_is_read_in_pieces_to_its_last_value(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(tensors, "VALUES_AT_ONCE", 20_000)
    values = np.ones(shape, np.float32)
    values.flat[-1] = NAN
    saves = find_saves([write(tmp_path / "a.safetensors", w=values)])
    seen = []
    tracemalloc.start()
    result = check_save(saves[0], seen.append)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.tensors == ("w",)
    assert peak < values.nbytes / 4
    assert seen == [1]


def test_paths_without_checkpoints(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        find_saves([tmp_path / "gone"])
    (tmp_path / "train.bin").write_bytes(b"tokens")
    with pytest.raises(InputError, match="no checkpoints"):
        find_saves([tmp_path])


@pytest.mark.slow
@pytest.mark.parametrize("as_zip", [True, False])
def test_torch_files(tmp_path, torch, as_zip):
    path = tmp_path / "step7.pt"
    model = {"0.weight": torch.ones(90, 90, dtype=torch.bfloat16), "table": torch.eye(2).to_sparse()}
    saved = {"model": model, "best": INF, "callbacks": {"kth_value": torch.tensor(INF)}, "moments": [torch.ones(2)]}
    torch.save(saved, path, _use_new_zipfile_serialization=as_zip)
    assert check(path).state == "finite"
    model["0.weight"][3, 3] = saved["moments"][0][1] = NAN
    torch.save(saved, path, _use_new_zipfile_serialization=as_zip)
    assert check(path).tensors == ("model.0.weight", "moments.0")
    path.write_bytes(path.read_bytes()[:9000])
    assert check(path).state == "damaged"


@pytest.mark.slow
def test_a_pickled_object_is_never_built(tmp_path, torch):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "built",)

    torch.save({"w": torch.ones(1), "config": Touches()}, tmp_path / "a.ckpt")
    result = check(tmp_path)
    assert result.state == "unread"
    assert "Python object" in result.reason
    assert not (tmp_path / "built").exists()


@pytest.mark.slow
def test_a_torch_file_without_torch_is_unread(tmp_path, torch, monkeypatch):
    torch.save(torch.ones(1), tmp_path / "a.pt")
    monkeypatch.setitem(sys.modules, "torch", None)
    result = check(tmp_path)
    assert result.state == "unread"
    assert "needs PyTorch" in result.reason
