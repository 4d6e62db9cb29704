from project import ROOT, kinds

import verifier


def test_the_examples_pass_and_none_is_weak(project):
    folders = [
        path for path in ROOT.glob("specs/[a-z]*") if path.name not in ("collectives", "training")
    ]  # the slow two
    results = verifier.run(folders, out=None)
    assert results.passed and [case.name for case in results.cases if "weak" in kinds(case)] == []
