"""A tau2-bench simulation's conversation as the agent saw it, from its messages or from the ticks of a voice run."""

from collections.abc import Iterator

from callgym.formats.columns import Row

_GREETING = "Hi! How can I help you today?"


def agents_view(simulation: Row) -> list[tuple[int, Row]]:
    """Each message with its number in the log, or its tick's, from 1.

    The fixed greeting is left out, since no policy wrote it, and so are the simulated user's own calls.
    """
    if simulation.get("messages") is None and simulation.get("ticks"):
        logged = _from_ticks(simulation["ticks"])
    else:
        logged = list(enumerate(simulation["messages"] or (), 1))
    if logged and logged[0][1]["role"] == "assistant" and (logged[0][1].get("content") or "").strip() == _GREETING:
        logged = logged[1:]
    return [(number, seen) for number, entry in logged for seen in _seen_by_agent(entry)]


def _seen_by_agent(entry: Row) -> Iterator[Row]:
    for message in entry.get("tool_messages") or [entry]:
        if message.get("requestor") != "user" and not (message["role"] == "user" and message.get("tool_calls")):
            # tau2's server parsed the calls, so text that only looks like one was said to the user.
            yield {"tool_calls": None, **message} | ({"tool_call_id": message["id"]} if "id" in message else {})


def _from_ticks(ticks: list[Row]) -> list[tuple[int, Row]]:
    """Whole messages from pieces of speech. One ends at a call, or when its speaker is silent and the other is not."""
    # A result may come some ticks after its call.
    results: dict[str, list[Row]] = {}
    for result in (each for tick in ticks for each in tick.get("agent_tool_results") or ()):
        results.setdefault(result["id"], []).append(result)
    logged: list[tuple[int, Row]] = []
    speaking: dict[str, Row] = {}
    for number, tick in enumerate(ticks, 1):
        chunks = (("user", tick.get("user_chunk")), ("assistant", tick.get("agent_chunk")))
        if pieces := {role: chunk["content"] for role, chunk in chunks if chunk and chunk.get("content")}:
            speaking = {role: message for role, message in speaking.items() if role in pieces}
        for role, piece in pieces.items():
            if role not in speaking:
                speaking[role] = {"role": role, "content": ""}
                logged.append((number, speaking[role]))
            speaking[role]["content"] += piece
        if calls := tick.get("agent_tool_calls"):
            speaking = {}
            logged.append((number, {"role": "assistant", "content": None, "tool_calls": calls}))
            logged += [(number, results[call["id"]].pop(0)) for call in calls if results.get(call["id"])]
    return logged
