import pytest

pytest.importorskip("tensorboard")
SummaryWriter = pytest.importorskip("torch.utils.tensorboard").SummaryWriter


def write_run(folder, loss):
    with SummaryWriter(folder) as writer:
        writer.add_scalar("loss", loss, 1)
        writer.add_scalar("loss", float("nan"), 2)
        writer.add_scalar("lr", 0.1, 1, new_style=True, double_precision=True)
        writer.add_text("note", "started", 1)
    return next(folder.iterdir())


def test_scalars_by_file_or_folder(files):
    path = write_run(files.root / "run", 2.5)
    assert files.read(path) == files.read(path.parent) == {"loss": [(1, 2.5), (2, "nan")], "lr": [(1, 0.1)]}
    assert "cut short" in files.refusal(files.write(path.name, path.read_bytes()[:-3]))


def test_several_runs_are_named_by_folder(files):
    write_run(files.root / "train", 2.5)
    write_run(files.root / "val", 3.5)
    found = files.read(files.root)
    assert (found["train/loss"][0], found["val/loss"][0]) == ((1, 2.5), (1, 3.5))


def test_a_restart_discards_later_steps(files):
    for suffix, steps, purge in ((".a", range(5), None), (".b", [2], 2)):
        with SummaryWriter(files.root / "run", purge_step=purge, filename_suffix=suffix) as writer:
            for step in steps:
                writer.add_scalar("loss", step + (purge or 0), step)
    assert files.read(files.root / "run") == {"loss": [(0, 0), (1, 1), (2, 4)]}
