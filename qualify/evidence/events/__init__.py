"""Everything that can be recorded, a module for each topic.

This is a stored format. Kinds and fields may be added, a new field with a default; none may be renamed or removed.
"""

from qualify.evidence.events.calls import *
from qualify.evidence.events.campaigns import *
from qualify.evidence.events.core import *
from qualify.evidence.events.run import *
from qualify.evidence.events.scores import *
from qualify.evidence.events.workloads import *
from qualify.evidence.events.world import *
