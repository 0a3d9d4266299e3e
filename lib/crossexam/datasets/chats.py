"""The last exchange of a chat, and the reply inside a raw API response."""

from typing import Any

from crossexam.datasets.cells import as_text, collection_in
from crossexam.datasets.files.layout import Row

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}


def last_exchange(row: Row) -> dict[str, Any]:
    """question, answer and reasoning; and history, the messages before them, if there are any."""
    if not isinstance(listed := collection_in(row.cells["messages"]), list):
        raise row.error('messages should be a JSON list, as in [{"role": "user", "content": "..."}].')
    messages = [_message(each, row) for each in listed]
    asked = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=None)
    if asked is None:
        raise row.error("the chat has no user message.")
    fields: dict[str, Any] = {"question": messages[asked]["content"]}
    if replies := [message for message in messages[asked:] if message["role"] == "assistant"]:
        fields |= {"answer": replies[-1]["content"], "reasoning": replies[-1]["reasoning"]}
    elif "answer" not in row.cells:
        raise row.error("the chat ends without an answer. Add the assistant's message, or remove the row.")
    if asked:
        fields["history"] = [{"role": each["role"], "content": each["content"]} for each in messages[:asked]]
    return fields


def reply_in(response: dict[str, Any]) -> dict[str, Any]:
    """answer, reasoning and finish_reason from a chat completion, or from one message."""
    choices = response.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    message = choice["message"] if isinstance(choice.get("message"), dict) else response
    failed = response.get("error") or choice.get("error") or not (choice or "content" in response)
    return {
        "answer": _content(message) or as_text(choice.get("text")),
        "reasoning": _reasoning(message),
        "finish_reason": "error" if failed else choice.get("finish_reason"),
    }


def _message(message: Any, row: Row) -> dict[str, str]:
    fields = {str(key).lower(): value for key, value in message.items()} if isinstance(message, dict) else {}
    role = as_text(fields.get("role") or fields.get("from")).lower()
    if not role:
        raise row.error("each message needs a role and a content.")
    return {"role": _ROLES.get(role, role), "content": _content(fields), "reasoning": _reasoning(fields)}


def _content(message: dict[str, Any]) -> str:
    content = message.get("content", message.get("value"))
    text = _parts(content, "text") if isinstance(content, list) else as_text(content)
    return text or as_text(message.get("refusal"))


def _reasoning(message: dict[str, Any]) -> str:
    content = message.get("content")
    separate = as_text(message.get("reasoning") or message.get("reasoning_content"))
    return separate or (_parts(content, "thinking") if isinstance(content, list) else "")


def _parts(content: list[Any], kind: str) -> str:
    parts = (part if isinstance(part, dict) else {"text": part} for part in content)
    return "\n".join(as_text(part[kind]) for part in parts if part.get(kind))
