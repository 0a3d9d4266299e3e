"""The last exchange of a chat, and the replies inside a raw API response."""

from typing import Any

from crossexam.datasets.cells import as_text, collection_in, not_text
from crossexam.datasets.files.layout import Row, is_blank
from crossexam.datasets.files.nested import pick

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
_REASONING = ("thinking", "reasoning")


def last_exchange(row: Row, column: str) -> dict[str, Any]:
    """question; answer and reasoning if it was answered; and history, any messages before them."""
    if not isinstance(listed := collection_in(row.cells[column]), list):
        raise row.error(f'{column} should be a JSON list, as in [{{"role": "user", "content": "..."}}].')
    messages = [_message(each, row) for each in listed]
    asked = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=None)
    if asked is None:
        raise row.error("the chat has no user message.")
    fields: dict[str, Any] = {"question": messages[asked]["content"]}
    if replies := [message for message in messages[asked:] if message["role"] == "assistant"]:
        said = [reply for reply in replies if reply["content"]] if column == "question" else replies
        fields |= {"answer": (said or replies)[-1]["content"], "reasoning": replies[-1]["reasoning"]}
    if asked:
        fields["history"] = [{"role": each["role"], "content": each["content"]} for each in messages[:asked]]
    return fields


def replies_of(row: Row) -> list[dict[str, Any]]:
    """The replies in the row's answer. Beside a chat that has one, only a raw response is not a reference answer."""
    answer = row.cells.get("answer")
    if (
        not is_blank(row.cells.get("messages"))
        and "answer" not in row.file.settings
        and not pick(answer, "choices")
    ):
        said = last_exchange(row, "messages")
        answer = said.get("answer") or answer
    return _replies_in(answer, row)


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(pick(value, "0.role"))


def _replies_in(value: Any, row: Row) -> list[dict[str, Any]]:
    """answer, and perhaps reasoning and finish_reason, for each reply that an answer's cell holds."""
    if is_chat(value):
        return _replies_in(value[-1], row)
    if isinstance(value, list) and pick(value, "0.type"):  # the parts of one message
        return _replies_in({"content": value}, row)
    if isinstance(value, list):
        each = value[0] if len(value) == 1 and isinstance(value[0], list) and not is_chat(value[0]) else value
        if any(isinstance(item, list) and not is_chat(item) for item in each):
            raise row.error(
                "it holds lists, such as a harness's log-likelihoods, where the answers should be."
            )
        return [reply for item in each or [None] for reply in _replies_in(item, row)]
    if not isinstance(value, dict):
        return [{"answer": as_text(value)}]
    if isinstance(value.get("body"), dict):  # a line of a batch's output
        return _replies_in(value["body"], row)
    choices = value["choices"] if isinstance(value.get("choices"), list) else None
    if choices and all(isinstance(choice, dict) for choice in choices):
        return [_reply(choice, bool(value.get("error"))) for choice in choices]
    if value.get("object") == "response" and isinstance(value.get("output"), list):  # OpenAI's Responses API
        parts = [part for item in value["output"] for part in pick(item, "content") or []]
        reason = pick(value, "incomplete_details.reason")
        return [_reply({"content": parts, "finish_reason": reason}, bool(value.get("error")))]
    if value.keys() & {"content", "text"} or isinstance(value.get("message"), dict):
        return [_reply(value, False)]
    if value and not (value.get("error") or value.keys() & {"choices", "status_code", "code"}):
        raise not_text(row, "answer", value)
    return [{"answer": "", "finish_reason": "error"}]


def _reply(choice: dict[str, Any], failed: bool) -> dict[str, Any]:
    message = choice["message"] if isinstance(choice.get("message"), dict) else choice
    reason = choice.get("finish_reason") or choice.get("stop_reason") or choice.get("done_reason")
    answer = _content(message) or as_text(choice.get("text"))
    failed = failed or bool(choice.get("error"))
    return {
        "answer": answer,
        "reasoning": _reasoning(message),
        "finish_reason": "error" if failed else reason,
    }


def _message(message: Any, row: Row) -> dict[str, str]:
    fields = {str(key).lower(): value for key, value in message.items()} if isinstance(message, dict) else {}
    role = as_text(fields.get("role") or fields.get("from")).lower()
    if not role:
        raise row.error("each message needs a role and a content.")
    return {"role": _ROLES.get(role, role), "content": _content(fields), "reasoning": _reasoning(fields)}


def _content(message: dict[str, Any]) -> str:
    content = message.get("content", message.get("value"))
    text = _parts(content, reasoning=False) if isinstance(content, list) else as_text(content)
    return text or as_text(message.get("refusal"))


def _reasoning(message: dict[str, Any]) -> str:
    content = message.get("content")
    separate = as_text(
        message.get("reasoning") or message.get("reasoning_content") or message.get("thinking")
    )
    return separate or (_parts(content, reasoning=True) if isinstance(content, list) else "")


def _parts(content: list[Any], reasoning: bool) -> str:
    texts = []
    for part in (each if isinstance(each, dict) else {"text": each} for each in content):
        kind = as_text(part.get("type")) or next((name for name in _REASONING if name in part), "text")
        wanted = (
            kind.startswith(_REASONING)
            if reasoning
            else kind in ("text", "input_text", "output_text", "refusal")
        )
        if wanted and not part.get("redacted"):
            texts.append(
                next((as_text(part[k]) for k in (kind, "text", "value", "content") if part.get(k)), "")
            )
    return "\n".join(filter(None, texts))
