import pytest

RANKS = "ranks: 3, timeout: 60, inputs: {x: {ramp: rank, shape: 4}}"
REDUCE = "actual: {python: 'ops.py:reduce', args: [x.clone()]}"


@pytest.fixture(autouse=True)
def code(project):
    project.write(
        "ops.py",
        """
        import os, torch.distributed as dist
        def reduce(x):
            dist.reduce(x, 0)
            return x if dist.get_rank() == 0 else None
        def raises(x):
            assert dist.get_rank() != 2, "only here"
            dist.all_reduce(x)
        def dies(x):
            if dist.get_rank() == 1: os.kill(os.getpid(), 11)
            dist.all_reduce(x)
        def uneven(x):
            dist.barrier()
            return x * dist.get_rank(), 3 * x
        """,
    )


def test_a_rank_may_have_nothing_to_compare(project):
    check = f"{RANKS}, {REDUCE}, expected: {{torch: '3 * x + 3 if rank == 0 else None'}}"
    project.expect(check, "passed", "rank 2 has nothing")


def test_a_rank_may_not_drop_what_is_expected_of_it(project):
    project.expect(f"{RANKS}, {REDUCE}, expected: {{torch: 3 * x + 3}}", "error", "actual is None")


def test_some_rank_must_compare(project):
    project.expect(f"{RANKS}, {REDUCE}, expected: {{torch: None}}", "error", "no values were compared")


def test_a_failure_names_its_rank(project):
    project.expect(f"{RANKS}, actual: {{numpy: x}}, bounds: {{max: 4}}", "failed", "rank 2: 1 of 4")


def test_an_entry_that_is_empty_on_one_rank(project):
    check = f"{RANKS}, actual: {{numpy: {{a: x, b: 'x[2 * rank:]'}}}}, bounds: {{}}"
    project.expect(check, "error", "entry b is empty")


def test_a_rank_that_raises_ends_the_case(project):
    check = f"{RANKS}, actual: {{python: 'ops.py:raises', args: [x]}}, bounds: {{}}"
    project.expect(check, "error", "rank 2", "only here")


def test_a_rank_that_dies_ends_the_case(project):
    project.expect(f"{RANKS}, actual: {{python: 'ops.py:dies', args: [x]}}, bounds: {{}}", "error", "rank 1", "SIGSEGV")


def test_ranks_agree_on_which_outputs_get_a_gradient(project):
    sides = "actual: {python: 'ops.py:uneven', args: [x]}, expected: {torch: '(x * rank, 3 * x)'}"
    project.expect(f"{RANKS}, {sides}, gradients: x, strict: true", "passed")
