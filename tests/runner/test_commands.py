LOSS = "log: output, metric: loss"


def test_commands(project):
    for name in ("old", "appended", "same", "copied"):
        project.write(f"{name}.log", "loss 1\n")
    project.write("source.log", "loss 1\n")

    def writes(command, name):
        return f"actual: {{run: '{command}', log: {name}.log, metric: loss, count: 1}}, expected: [1]"

    project.outcomes(
        [
            (writes("chmod 600 old.log", "old"), "error", "did not write old.log", "from before"),
            (writes("echo loss 9 >> appended.log", "appended"), "error", "appended"),
            (writes("echo loss 1 > same.log", "same"), "passed"),
            (writes("cp -p source.log copied.log", "copied"), "passed"),
            (writes("cp -p source.log copied.log; true", "copied"), "passed"),
            (
                f"actual: {{run: 'echo loss nan; echo x > /dev/stderr; echo loss 1', {LOSS}}}, bounds: {{}}",
                "failed",
                "NaN",
            ),
            (f"actual: {{run: 'sleep 99 & echo loss 1', {LOSS}}}, timeout: 30, expected: [1]", "passed"),
            (f"actual: {{run: 'echo because; exit 3', {LOSS}}}, bounds: {{}}", "error", "status 3", "because"),
            (f"actual: {{run: [no-such-program], {LOSS}}}, bounds: {{}}", "error", "could not start"),
            (f"actual: {{run: 'echo acc 1', {LOSS}}}, bounds: {{}}", "error", "the command's output", "acc"),
            (f"actual: {{run: 'echo loss $N', env: {{N: 4}}, {LOSS}}}, expected: [4]", "passed"),
            ("actual: {run: 'echo 5 > ${{ tmp }}/a.csv', file: '${{ tmp }}/a.csv'}, expected: [5]", "passed"),
            (f"requires: absent_package, actual: {{run: 'touch ran', {LOSS}}}, bounds: {{}}", "skipped"),
        ]
    )
    assert not (project.root / "ran").exists()


def test_both_sides_may_write_one_path(project):
    def side(value):
        return f"{{run: 'echo loss {value} > t.log; echo >> calls', log: t.log, metric: loss}}"

    project.outcomes(
        [(f"actual: {side(1)}, expected: {side(2)}", "failed"), (f"actual: {side(1)}, expected: [1]", "passed")]
    )
    assert (project.root / "calls").read_text() == "\n\n"


def test_a_file_that_another_command_overwrote_is_not_read(project):
    first = "actual: {run: 'echo loss 1 > t.log', log: t.log, metric: loss}, bounds: {}"
    meddles = f"actual: {{run: 'echo loss 22 | tee t.log', {LOSS}}}, bounds: {{}}"
    project.outcomes([(first, "passed"), (meddles, "passed"), (first, "error", "changed it since")])
