# For editors and type checkers, which cannot follow the lazy imports of __init__.py.
from drumloop.assessment.function import assess as assess
from drumloop.comparison.function import compare as compare
from drumloop.config.bundled import init as init
from drumloop.datasets.tables import dataset as dataset
from drumloop.deployment.function import plc as plc
from drumloop.errors import InputError as InputError
from drumloop.identification.function import identify as identify
from drumloop.live.promoting import promote as promote
from drumloop.live.promoting import rollback as rollback
from drumloop.live.promoting import versions as versions
from drumloop.live.recording import record as record
from drumloop.live.serving import serve as serve
from drumloop.live.shadow_run import shadow as shadow
from drumloop.live.upkeep import update as update
from drumloop.logs.cleaning import clean as clean
from drumloop.models.predictor_file import load_predictor as load_predictor
from drumloop.monitor.tasks import classify as classify
from drumloop.monitor.tasks import diagnose as diagnose
from drumloop.monitor.tasks import forecast as forecast
from drumloop.monitor.tasks import life as life
from drumloop.progress import Cancelled as Cancelled
from drumloop.runs.simulating import simulate as simulate
from drumloop.runs.stepper import Stepper as Stepper
from drumloop.simulation.systems import from_control as from_control
from drumloop.simulation.systems import to_control as to_control
from drumloop.sweeps.function import sweep as sweep
from drumloop.training.function import replay as replay
from drumloop.training.function import train as train
from drumloop.training.presetting import preset as preset
from drumloop.tuning.function import tune as tune

__version__: str
