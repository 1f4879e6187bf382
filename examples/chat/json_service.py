"""The agent behind a JSON endpoint."""

import os

import uvicorn
from agent import answer
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


async def chat(request):
    asked = await request.json()
    return JSONResponse({"data": {"text": await answer(asked["session"], asked["message"])}})


uvicorn.run(Starlette(routes=[Route("/chat", chat, methods=["POST"])]), port=int(os.environ["PORT"]))
