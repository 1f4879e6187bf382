"""A Pydantic AI agent that answers each line of its input, and exports its spans. It knows nothing of qualify."""

import os
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.exceptions import AgentRunError

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
os.environ["PYDANTIC_AI_NO_BANNER"] = "1"

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))  # To OTEL_EXPORTER_OTLP_ENDPOINT.
trace.set_tracer_provider(provider)
Agent.instrument_all()

agent = Agent("openai-chat:gpt-6-luna", name="helpdesk")

for line in sys.stdin:
    try:
        print(" ".join(agent.run_sync(line).output.split()), flush=True)
    except AgentRunError as error:
        print(f"failed: {type(error).__name__}", flush=True)
