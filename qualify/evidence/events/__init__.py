"""What any run can record. A workload or a feature keeps its own events in an `events.py` of its folder.

This is a stored format. Kinds may be added, and fields that have a default. Any other change needs a new
FORMAT_VERSION and a step in `upgrade.py`.
"""

from qualify.evidence.events.calls import *
from qualify.evidence.events.campaigns import *
from qualify.evidence.events.conversations import *
from qualify.evidence.events.core import *
from qualify.evidence.events.run import *
from qualify.evidence.events.tools import *
from qualify.evidence.events.world import *
