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


NET = """
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.act, self.ln_1 = nn.Tanh(), nn.Softmax(-1)
        def forward(self, x): return self.act(x + self.ln_1(self.act(x)))

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.h = nn.Sequential(Block())
        def forward(self, x): return self.h(x)
"""


def exported(project, exporter, first="Tanh"):
    """`Net`, with the names that torch's exporters give."""
    steps = [(first, ["x"], "act"), ("Softmax", ["v0"], "ln_1"), ("Add", ["x", "v1"], ""), ("Tanh", ["v2"], "act")]
    nodes = []
    for number, (operator, operands, module) in enumerate(steps):
        nodes.append(node := onnx.helper.make_node(operator, operands, [f"v{number}"]))
        if exporter == "dynamo":
            scopes = ["", "h", "h.0", *([f"h.0.{module}"] if module else []), operator.lower()]
            node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(scopes))
        elif exporter == "script":
            node.name = "/".join(filter(None, ["/h/h.0", module + "_1" * (number == 3), operator]))
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [3, 400])] for name in ("x", "v3")]
    graph = onnx.helper.make_graph(nodes, "net", *ends)
    onnx.save(onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 17)]), "e.onnx")
    project.write("net.py", NET)


def isolated(actual, layers="'*'"):
    expected = f"{{python: 'net.py:Net', init: [], args: [x], layers: [{layers}]}}"
    return f"{X}, actual: {source(actual, 'x: x', 'e.onnx')}, expected: {expected}, isolate: true"


@pytest.mark.parametrize("exporter", ["dynamo", "script"])
def test_an_exported_graphs_layers_go_by_their_modules_names(here, exporter):
    exported(here, exporter)
    case = here.expect(isolated("layers: '*'"), "passed")
    assert [entry.key for entry in case.entries] == ["h.0.act", "h.0.ln_1", "h.0.act#2", "h.0", "h", "output"]


def test_a_graphs_faulty_layer_is_named_alone(here):
    exported(here, "dynamo", first="Erf")
    case = here.expect(isolated("layers: '*'"), "failed", "own_error")
    assert [entry.key for entry in case.entries if entry.status.is_bad] == ["h.0.act"]


def test_node_outputs_are_renamed_to_layers(here):
    exported(here, None)
    here.expect(isolated("layers: v1, rename: {v1: h.0.ln_1}", "'*.ln_1'"), "passed")


def test_without_isolate_a_glob_takes_node_outputs_first(here):
    exported(here, "dynamo")
    case = here.expect(f"{X}, actual: {source('layers: [v*, h.0.ln_1]', 'x: x', 'e.onnx')}, bounds: {{}}", "passed")
    assert [entry.key for entry in case.entries] == ["v0", "v1", "h.0.ln_1", "v2", "v3"]


def test_a_modules_second_run_can_be_named(here):
    exported(here, "dynamo")
    actual = source("layers: 'h.0.act#2'", "x: x", "e.onnx")
    case = here.expect(f"{X}, actual: {actual}, bounds: {{}}", "passed")
    assert [entry.key for entry in case.entries] == ["h.0.act#2", "v3"]


def test_a_module_may_be_renamed_to_one_of_the_tensors_that_it_gives(here):
    exported(here, "dynamo")
    pair = NET.replace("nn.Softmax(-1)", "Pair()").replace("self.act(x)))", "self.act(x))[0])")
    here.write(
        "net.py", pair + "    class Pair(nn.Module):\n        def forward(self, x): return x.softmax(-1), x.sum()"
    )
    rename = "rename: {'h.0.ln_1': 'h.0.ln_1.0'}"
    here.expect(isolated("layers: '*'"), "failed", rename)
    case = here.expect(isolated(f"layers: '*', {rename}") + ", accept: [unchecked]", "passed", "expected: `h.0.ln_1.1`")
    assert [entry.key for entry in case.entries if entry.status != "passed"] == ["h.0.ln_1.1"]


def test_a_graphs_outputs_are_a_tuples_items_in_their_order(here):
    exported(here, "dynamo")
    model = onnx.load("e.onnx")
    model.graph.node.append(onnx.helper.make_node("Neg", ["v3"], ["negated"]))
    model.graph.output.append(onnx.ValueInfoProto(name="negated"))
    onnx.save(model, "e.onnx")
    here.write("net.py", NET.replace("return self.h(x)", "return (y := self.h(x)), -y"))
    assert [entry.key for entry in here.expect(isolated("layers: '*'"), "passed").entries][-2:] == ["0", "1"]
