"""A support agent for several tenants. README.md takes it from observing to enforcing."""

import os
from pathlib import Path
from typing import Annotated

import scripted_model
import shop
from fastapi import Body, Depends, FastAPI, Header, HTTPException

from callvet import Engine, Toolbox

engine = Engine(
    Path(__file__).parent / "rules",
    tools=shop.TOOLS,
    plugins=[shop.find_order],
    mode=os.environ.get("SUPPORT_MODE", "observe"),
    state="support-state.sqlite3",
    log="calls.jsonl",
    watch=True,
)
toolbox = Toolbox(engine, {tool.__name__: tool for tool in shop.TOOLS})
shop.fill_with_samples()
app = FastAPI()


def caller(x_user: Annotated[str, Header()]) -> dict:
    """The rules' context. A real service takes the user from its own sign-in, never from a plain header."""
    with shop.Session() as session:
        if (user := session.get(shop.User, x_user)) is None:
            raise HTTPException(401)
        return {"user": user, "tenant": session.get(shop.Tenant, user.tenant_id)}


@app.post("/chat")
async def chat(text: Annotated[str, Body(embed=True)], context: Annotated[dict, Depends(caller)]) -> dict:
    session = toolbox.session(context=context)
    messages = [{"role": "user", "content": text}]
    while True:
        response = scripted_model.respond(messages, session.tools("anthropic"))
        turn = await session.arun(response)
        messages += [{"role": "assistant", "content": response["content"]}, *turn.replies]
        if turn.next != "continue":
            return {"reply": turn.user_message or response["content"][0]["text"]}
