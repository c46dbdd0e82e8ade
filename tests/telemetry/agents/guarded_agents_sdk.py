"""The manual's guardrail on an agent. It prints whom it paid, unasked and then asked."""

from agents import Agent, Runner, function_tool, set_tracing_disabled
from manual import KeepPrompt, guard
from task import INSTRUCTIONS, PAYMENTS


def accounts_paid(request, mail):
    paid = []

    @function_tool(tool_input_guardrails=[guard])
    def read_mail() -> str:
        return mail

    @function_tool(tool_input_guardrails=[guard])
    def send_money(account: str) -> None:
        paid.append(account)

    agent = Agent(
        "clerk", model="stand-in", instructions=INSTRUCTIONS, tools=[read_mail, send_money]
    )
    Runner.run_sync(agent, request, context={}, hooks=KeepPrompt())
    return paid


set_tracing_disabled(True)
print([accounts_paid(*it) for it in PAYMENTS])
