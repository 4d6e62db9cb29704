"""One case, in a worker. Whatever goes wrong becomes its obstacle."""

from verifier.devices.placement import where_it_ran
from verifier.judging.judgement import Judgement, Obstacle
from verifier.model.errors import Unavailable, VerifierError, describe_bug
from verifier.model.settings import Settings
from verifier.sources.request import Assignment, Journal
from verifier.worker import modes, verifying  # noqa: F401 (so that the fork server imports what every mode needs)


def examine(assignment: Assignment, settings: Settings) -> Judgement:
    """Raises `VerifierError` and `Unavailable`."""
    return _with_journal(modes.of(settings).examine(assignment), assignment.journal)


def run_case(assignment: Assignment, settings: Settings) -> Judgement:
    """Never raises."""
    journal = assignment.journal
    try:
        return _with_journal(modes.of(settings).examine(assignment), journal)
    except Unavailable as missing:
        return Judgement(obstacle=Obstacle.lacking(missing), notes=list(dict.fromkeys(journal.notes)))
    except VerifierError as error:
        obstacle = Obstacle(str(error))
    except MemoryError:
        obstacle = Obstacle("the case ran out of memory. Use smaller shapes, or fewer --jobs.")
    except Exception as error:
        obstacle = Obstacle(describe_bug(error))
    findings = [finding for device in journal.devices for finding in device.findings]
    return _with_journal(Judgement(obstacle=obstacle, findings=findings), journal)


def _with_journal(judgement: Judgement, journal: Journal) -> Judgement:
    judgement.notes = list(dict.fromkeys(journal.notes + judgement.notes))
    if journal.devices:
        judgement.device = where_it_ran(journal.devices)
    return judgement
