import h5py
import numpy as np
import onnx
import yaml
from onnx import helper

from verifier import cli


def printed(capsys, *words):
    code = cli.main(list(map(str, words)))
    return code, capsys.readouterr().out


def test_a_files_text_is_no_command_to_a_ci_server(project, capsys):
    np.savez(project.root / "a.npz", **{"x\n::error::y": [1], "##[error]z": [2]})
    text = printed(capsys, "inspect", project.root / "a.npz")[1]
    assert "error" in text and "\n::error" not in text and "##[error]" not in text


def test_attributes_are_listed_as_sources(project, capsys):
    with h5py.File(project.root / "a.h5", "w") as file:
        file["u"], file.attrs["energy"] = [1.0], 9.5
    sources = yaml.safe_load(printed(capsys, "inspect", project.root / "a.h5")[1])
    assert [source["key"] for source in sources] == ["u", ":energy"]


def test_the_layers_of_an_onnx_model(project, capsys):
    nodes = [helper.make_node("Relu", ["x"], ["hidden"], "/act/Relu"), helper.make_node("Neg", ["hidden"], ["y"])]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    onnx.save(helper.make_model(helper.make_graph(nodes, "net", [x], [y])), project.root / "m.onnx")
    assert yaml.safe_load(printed(capsys, "inspect", project.root / "m.onnx")[1]) == ["hidden", "y", "act"]


def test_compare_takes_accept(project, capsys):
    files = project.write("a.csv", "host,loss\nn1,0.5\n"), project.write("e.csv", "host,loss\nn2,0.5\n")
    assert printed(capsys, "compare", *files)[0] == 1
    code, text = printed(capsys, "compare", *files, "--accept", "unchecked")
    assert code == 0 and "accepted" in text
