"""The protocols in which a service can be given a turn."""

from collections.abc import Callable, Mapping

from qualify.targets.protocols.a2a import A2aProtocol
from qualify.targets.protocols.ag_ui import AgUiProtocol
from qualify.targets.protocols.chat import ChatProtocol
from qualify.targets.protocols.endpoint import Endpoint, ServiceProtocol
from qualify.targets.protocols.plain_json import JsonProtocol
from qualify.targets.spec import ServiceTable

# Each is made from the endpoint, the file's table, and the run's facts and values.
PROTOCOLS: dict[str, Callable[[Endpoint, ServiceTable, Mapping[str, str]], ServiceProtocol]] = {
    "json": JsonProtocol,
    "openai": lambda endpoint, service, values: ChatProtocol(endpoint, service.model),
    "a2a": lambda endpoint, service, values: A2aProtocol(endpoint),
    "ag-ui": lambda endpoint, service, values: AgUiProtocol(endpoint),
}
