"""What any run can record. A workload or a feature keeps its own events in an `events.py` of its folder.

This is a stored format. Kinds and fields may be added, a new field with a default; none may be renamed or removed.
"""

from qualify.evidence.events.calls import *
from qualify.evidence.events.campaigns import *
from qualify.evidence.events.core import *
from qualify.evidence.events.run import *
from qualify.evidence.events.world import *
