from . import analysis as analysis
from . import command as command
from . import ct as ct
from . import decoders as decoders
from . import learn as learn
from . import mri as mri
from . import noise as noise
from . import operators as operators
from . import priors as priors
from . import recover as recover
from . import restore as restore
from . import table as table

VERSION: str

def set_num_threads(count: int) -> None: ...
def get_num_threads() -> int: ...
