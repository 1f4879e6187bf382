"""The flag for a service that is already up."""

from dataclasses import dataclass

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    """The fixed way in to the gateway, for a service that qualify does not start."""

    gateway_port: int | None = flag(
        None, "Take a running service's model calls here, with QUALIFY_GATEWAY_KEY.", "PORT", int, affects_result=False
    )
