import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

X = "inputs: {x: {random: normal, shape: [3, 400]}}"


@pytest.fixture(autouse=True)
def model(project):
    """y = gain * relu(x + 1), with its weights in a file of their own."""
    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    nodes = [
        helper.make_node("Add", ["x", "ones"], ["shifted"]),
        helper.make_node("Relu", ["shifted"], ["active"]),
        helper.make_node("Mul", ["active", "gain"], ["y"]),
    ]
    feeds = [helper.make_tensor_value_info("x", real, ["rows", 400]), helper.make_tensor_value_info("gain", real, [])]
    ones = onnx.numpy_helper.from_array(np.ones(400, "float32"), "ones")
    graph = helper.make_graph(nodes, "net", feeds, [helper.make_tensor_value_info("y", real, ["rows", 400])], [ones])
    built = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    (project.root / "net").mkdir()
    onnx.save(built, project.root / "net/m.onnx", save_as_external_data=True, location="weights")


def source(more="", kwargs="x: x, gain: 2", file="net/m.onnx"):
    return f"{{onnx: {file}, kwargs: {{{kwargs}}}, {more}}}"


def test_a_model_as_actual(here):
    here.expect(
        f"{X}, actual: {source()}, expected: {{numpy: '2 * np.maximum(x + 1, 0)'}}, strict: true, benchmark: true",
        "passed",
    )


def test_a_model_as_expected(here):
    here.expect(f"{X}, actual: {{numpy: 2 * (x + 1)}}, expected: {source('key: y')}", "failed")


def test_layers_come_before_the_outputs(here):
    case = here.expect(f"{X}, actual: {source('layers: [y, active, shifted]')}, bounds: {{}}", "passed")
    assert [entry.key for entry in case.entries] == ["shifted", "active", "y"]


@pytest.mark.parametrize(
    "actual, words",
    [
        pytest.param(source(kwargs="x: x"), "have none: gain", id="a feed is missing"),
        pytest.param(source(kwargs="x: x, gains: 2"), "Did you mean `gain`", id="a feed is mistyped"),
        pytest.param(source(kwargs="x: x.astype(float), gain: 2"), "`x` as float32", id="a feed has another dtype"),
        pytest.param(source(kwargs="x: x.T, gain: 2"), "invalid dimensions", id="a feed has another shape"),
        pytest.param(source("layers: activ"), "Did you mean `active`", id="a glob matches nothing"),
        pytest.param(source(file="net/weights"), "cannot be loaded as an ONNX model", id="the file is no model"),
    ],
)
def test_a_model_is_an_error_when(here, actual, words):
    here.expect(f"{X}, actual: {actual}, bounds: {{}}", "error", words)


@pytest.mark.parametrize("element, feed, words", [("INT64", 2.5, "cannot hold 2.5"), ("BFLOAT16", 2, "a Cast")])
def test_a_feed_that_the_model_cannot_take_is_refused(project, element, feed, words):
    helper = onnx.helper
    ends = [[helper.make_tensor_value_info(name, getattr(onnx.TensorProto, element), [])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "same", *ends)
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), "same.onnx")
    project.expect(f"actual: {source(kwargs=f'x: {feed}', file='same.onnx')}, expected: 2", "error", words)
