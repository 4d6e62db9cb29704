"""One case, in a worker. Whatever goes wrong becomes its obstacle."""

from verifier.devices.placement import where_it_ran
from verifier.judging.judgement import Judgement, Obstacle
from verifier.model.errors import Unavailable, VerifierError, describe_bug
from verifier.model.settings import Settings
from verifier.sources.context import Context
from verifier.worker import modes, trial  # noqa: F401 (so that the fork server imports what every mode needs)


def examine(context: Context, settings: Settings) -> Judgement:
    """Raises `VerifierError` and `Unavailable`."""
    judgement = modes.of(settings).examine(context)
    judgement.notes = list(dict.fromkeys(context.notes + judgement.notes))
    if context.devices:
        judgement.device = where_it_ran(context.devices)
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
    judgement = Judgement(obstacle=obstacle, notes=list(dict.fromkeys(context.notes)))
    if context.devices and not obstacle.is_excused:
        judgement.device = where_it_ran(context.devices)
        judgement.findings = [finding for device in context.devices for finding in device.findings]
    return judgement
