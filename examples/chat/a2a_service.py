"""The agent as an A2A server. A task waits for input for as long as the agent asks questions."""

import os

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, AgentInterface
from agent import answer
from starlette.applications import Starlette

PORT = int(os.environ["PORT"])


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        task = context.current_task
        if task is None:
            task = new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        text = await answer(task.context_id, context.get_user_input())
        if text.endswith("?"):
            await updater.requires_input(updater.new_agent_message([new_text_part(text)]))
        else:
            await updater.add_artifact([new_text_part(text)])
            await updater.complete()

    async def cancel(self, context, event_queue):
        raise NotImplementedError


interface = AgentInterface(url=f"http://127.0.0.1:{PORT}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
card = AgentCard(name="Refunds", supported_interfaces=[interface])
handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
uvicorn.run(Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]), port=PORT)
