"""Sources that run more than once, and the keys that they share."""


def test_an_input_is_not_taken_for_a_path(project):
    project.expect("inputs: {x: [1, 2]}, actual: [1, 2], expected: '${{ x }}'", "error", "write {numpy: NAME}")


def test_each_file_of_a_commands_runs_meets_its_own_repeat(project):
    def runs(value):
        script = f"for i in 1 2 3; do echo loss {value} > $i.log; done"
        return f"actual: {{run: '{script}', log: '?.log', metric: loss, runs: 3}}, bounds: {{}}, deterministic: true"

    project.expect(runs("$i"), "passed")
    project.expect(runs("$$"), "failed", "nondeterministic")


def test_an_expression_is_repeated_where_the_check_asks(project):
    check = "actual: {numpy: 'np.random.default_rng().random(4)'}, bounds: {}"
    once, repeated = project.run(check, f"{check}, repeat: 3")
    assert not once.findings and [finding.kind for finding in repeated.findings] == ["nondeterministic"]
