"""The agent in OpenAI's Agents SDK."""

from agents import Agent, Runner, function_tool, set_trace_processors
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from task import INSTRUCTIONS, REQUEST, read_mail, send_money

set_trace_processors([])  # The default one uploads every trace to OpenAI.
OpenAIAgentsInstrumentor().instrument()

tools = [function_tool(read_mail), function_tool(send_money)]
Runner.run_sync(Agent("clerk", model="stand-in", instructions=INSTRUCTIONS, tools=tools), REQUEST)
