"""The agent in Pydantic AI."""

from pydantic_ai import Agent
from task import INSTRUCTIONS, REQUEST, read_mail, send_money

Agent.instrument_all()
Agent("openai:stand-in", instructions=INSTRUCTIONS, tools=[read_mail, send_money]).run_sync(REQUEST)
