"""One case, in a worker. Whatever goes wrong becomes its obstacle."""

from verifier.judging.judgement import Judgement, Obstacle
from verifier.model.errors import Unavailable, VerifierError, describe_bug
from verifier.model.settings import Settings
from verifier.sources.context import Context
from verifier.worker import modes, trial  # noqa: F401 (so that the fork server imports what every mode needs)


def examine(context: Context, settings: Settings) -> Judgement:
    """Raises `VerifierError` and `Unavailable`."""
    judgement = modes.of(settings).examine(context)
    judgement.notes = list(dict.fromkeys(context.notes + judgement.notes))
    return judgement


def run_case(context: Context, settings: Settings) -> Judgement:
    """Never raises."""
    try:
        return examine(context, settings)
    except Unavailable as missing:
        obstacle = Obstacle.lacking(missing)
    except VerifierError as error:
        obstacle = Obstacle(str(error))
    except MemoryError:
        obstacle = Obstacle("the case ran out of memory. Use smaller shapes, or fewer --jobs.")
    except Exception as error:
        obstacle = Obstacle(describe_bug(error))
    return Judgement(obstacle=obstacle, notes=list(dict.fromkeys(context.notes)))
