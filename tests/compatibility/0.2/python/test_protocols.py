"""What names.json does not hold: constructors, scopes, operators, and the protocols of Python and DLPack."""

import operator

import pytest

import mantissa as mt

COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor", "lshift", "rshift"]


def test_constructors_keep_their_keywords(tmp_path):
    assert mt.Policy(text="bf16") == mt.Policy("bf16")
    weights = mt.Weights(matrix=[[1.0, 2.0]], format="plain", group_size=32)
    assert (mt.tensor([[3.0]]) @ weights).tolist() == [[3, 6]]
    assert len(mt.SearchIndex(dimensions=2, metric="l2")) == 0
    sharded = mt.shard(mt.tensor([1.0, 2.0]), mt.Mesh(devices=["cpu:0", "cpu:1"], axes={"x": 2}), ["x"])
    assert mt.top_k(sharded, 1).indices.tolist() == [1]
    with mt.Profile(checks_gpu_values=True) as profile:
        mt.exp(mt.tensor([1.0]))
    assert profile.records()

    file = tmp_path / "w.safetensors"
    mt.save_safetensors(file, {"w": mt.tensor([[1.0, 2.0]])})
    checkpoint = mt.Checkpoint(path=file)
    assert ("w" in checkpoint, "v" in checkpoint, len(checkpoint), list(checkpoint)) == (True, False, 1, ["w"])
    assert mt.ArrayReader(path=file, tensor="w").shape == (1, 2)


def test_a_policy_scope_takes_text_keywords_and_policies():
    @mt.policy(mt.Policy("fp16"))
    def dtype():
        return str(mt.tensor([1.0]).dtype)

    with mt.policy("bf16", matmul="tf32", reproducible=True):
        assert mt.current_policy() == mt.Policy("bf16,matmul=tf32,reproducible")
        assert dtype() == "fp16"


def test_dtypes_and_the_version():
    dtype = mt.tensor([1.0], dtype="bf16").dtype
    assert (dtype.is_float, dtype.itemsize) == (True, 2)
    assert mt.__version__ == mt.version()


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
def test_an_operator_takes_a_number_on_either_side(name):
    apply = getattr(operator, name)
    assert apply(mt.tensor([2, 4]), 2).tolist() == [apply(2, 2), apply(4, 2)]
    assert apply(6, mt.tensor([2, 4])).tolist() == [apply(6, 2), apply(6, 4)]


@pytest.mark.parametrize("name", ARITHMETIC)
def test_an_operator_works_in_place(name):
    x = mt.tensor([6.0 if name == "truediv" else 6])
    view = x[:]
    getattr(operator, "i" + name.rstrip("_"))(x, 2)
    assert view.tolist() == [getattr(operator, name)(6, 2)]


def test_a_tensor_is_a_sequence_and_a_number():
    x = mt.tensor([[1, -2], [3, 4]])
    x[1, 0] = 5
    assert (len(x), 5 in x, [row.tolist() for row in x]) == (2, True, [[1, -2], [5, 4]])
    assert (x[..., ::-1][None, 0].tolist(), x[x > 4].tolist()) == ([[-2, 1]], [5])
    assert [y[0].tolist() for y in (-x, +x, ~x, abs(x))] == [[-1, 2], [1, -2], [-2, 1], [1, 2]]
    assert (bool(x[0, 0]), int(x[0, 1]), float(x[1, 0]), "ab"[x[0, 0]]) == (True, -2, 5.0, "b")


@pytest.mark.parametrize("dtype", ["int8", "fp8_e4m3", "fp8_e5m2"])
def test_dlpack_shares_the_dtypes_of_one_byte(dtype):
    x = mt.tensor([1, -2], dtype=dtype, device="cpu")
    shared = mt.from_dlpack(x)
    x[0] = 3
    assert (x.__dlpack_device__(), str(shared.dtype), shared.tolist()) == ((1, 0), dtype, [3, -2])
