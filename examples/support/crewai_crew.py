"""CrewAI: triage delegates to its coworker."""

import os
import sys

from crewai import Agent, Crew, Task
from crewai.tools import tool

MODEL = os.environ.get("MODEL", "gpt-4.1-mini")


@tool
def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    return f"Refunded {order_id}. Receipt R-77812."


billing = Agent(
    role="the billing agent",
    goal="Refund the order with refund_order, then give the receipt.",
    backstory="You handle the shop's payments.",
    llm=f"openai/{MODEL}",
    tools=[refund_order],
)
triage = Agent(
    role="the triage agent",
    goal="Hand refunds to billing, then tell the customer the receipt.",
    backstory="You are the first to read what customers write.",
    llm=f"openai/{MODEL}",
    allow_delegation=True,
)
task = Task(description="Help this customer: {message}", expected_output="A reply to the customer.", agent=triage)

print(Crew(agents=[triage, billing], tasks=[task]).kickoff(inputs={"message": sys.stdin.read()}))
