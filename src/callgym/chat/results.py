"""Tool results as text: the markup that chat templates put around them, and the words by which they report failure."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from callgym.chat.dialects.base import NAME
from callgym.chat.dialects.deepseek import token

_WRAPPERS = (
    ("<tool_response>", "</tool_response>"),
    ("<tool_result>", "</tool_result>"),
    (r"<function_results>\s*+<result>", r"</result>(?:\s*+</function_results>)?"),
    (r"\[TOOL_RESULTS\]", r"\[/TOOL_RESULTS\]"),
    (
        rf"(?:{token('tool outputs begin')})?{token('tool output begin')}",
        rf"{token('tool output end')}(?:{token('tool outputs end')})?",
    ),
    (rf"<\|start\|>{NAME} to=assistant(?:<\|channel\|>\w++)?<\|message\|>", r"<\|end\|>"),
    (r"<\|(?:start_header_id|header_start)\|>ipython<\|(?:end_header_id|header_end)\|>\n", r"<\|eot(?:_id)?\|>"),
    (rf"## Return of {NAME}:\d++\n", rf"<\|im_end\|>|(?=## Return of {NAME}:\d)"),
)
RESULT_START = re.compile("|".join(opener for opener, _ in _WRAPPERS))
_RESULT = "|".join(rf"{opener}\n?(.*?)\n?(?:{closer}|\Z)" for opener, closer in _WRAPPERS)
RESULT = re.compile(_RESULT, re.DOTALL)
"""One result in any dialect's markup. Its text is the last group that matched."""
_FIRST = re.compile(rf"\s*+(?:{RESULT_START.pattern})")
_NEXT_IN_BLOCK = re.compile(r"\s*+<result>(.*?)(?:</result>(?:\s*+</function_results>)?|\Z)", re.DOTALL)
_MISTRAL = re.compile(
    rf' ?\{{"content": (.*), "call_id": "{NAME}"\}}|{NAME}\[TOOL_CONTENT\](.*)|(.*)',
    re.DOTALL,
)

_DOER = r"(?:api|tool|function|request|call|execution|operation|action|command|query|validation|invocation)"
_OPENING_WORDS = {
    "Error": r"\[?error\b(?!-| (?:logs?|rates?|counts?|budgets?|handling in)\b)|<(?:tool_use_)?error>"
    r"|mcp error\b",
    "SomeError:": r"[\w.]*(?:Error|Exception):|(?-i:(?:\w+\.)*[A-Z]\w*(?:Error|Exception)\()|Traceback \(",
    "An error occurred": r"an? (?:\w+ )?(?:error|exception) (?:has )?occurred",
    "Failed to": r"failed(?: to (?-i:[a-z])|:(?! *\d+\s*(?:[,;\n]|$)))|failure:",
    "Could not": r"(?:unable to|could not|couldn't|cannot|can't) (?!find any)(?-i:[a-z])",
    "Request failed": rf"(?:[a-z]+ ){{0,2}}{_DOER} (?:failed|error(?=:|$| \()|timed out)\b",
    "Tool not found": r"unknown (?:function|tool)\b|no such (?:function|tool)\b|tool execution (?:rejected|cancell?ed"
    r"|was not approved)|(?:function|tool) \S+ (?:(?:was |is )?not (?:found|available)|does not exist|failed"
    r"|timed out)",
    "Invalid arguments": r"invalid (?:json|tool call|arguments?|input|parameters?|request)\b|\d+ validation errors? for"
    r"|missing required (?:arguments?|parameters?|fields?)\b",
    "Permission denied": r"(?:permission|access) denied\b|(?:unauthorized|forbidden)(?:[:.]|$)|rate limit exceeded",
    "HTTP 404": r"HTTP(?: error|/[\d.]+)? [45]\d\d\b|[45]\d\d:? (?:(?:client|(?:internal )?server) error|not found"
    r"|bad request|unauthorized|forbidden|too many requests|service unavailable)",
}
_KINDS = [f'"{words}"' for words in _OPENING_WORDS]
_EVERYDAY = ('"Failed to"', '"Could not"', '"Permission denied"', '"HTTP 404"')
"""The signs with which a file, a log or a list of hits may start too. They count only in a result of one line."""
_LONGEST_LINE = 500
# A result that was cut short may keep its opening quote.
_OPENING = re.compile(
    r'\s*+"?(?:' + "|".join(f"({pattern})" for pattern in _OPENING_WORDS.values()) + ")", re.IGNORECASE
)
# For Python reprs, and JSON that was cut short: only keys before the first nested value are known to be top-level.
_ERROR_FIELD = re.compile(
    r"""\{[^{\[]{0,300}?(?:['"]error['"]: ?(?! |null|None|[Ff]alse|""|'')|['"](?:ok|success)['"]: ?[Ff]alse"""
    r"""|['"]errors['"]: ?\[\{|['"]type['"]: ?['"]error['"], ?['"]status['"]: ?[45]\d\d)"""
    r"""|\{['"]message['"]:.{0,2000}?['"]documentation_url['"]:"""
)
_IN_A_FIELD = '{"error": ...}'
PLAIN_SIGNS = frozenset((*_KINDS[:2], _IN_A_FIELD))
"""The signs that name an error outright. Any other is a guess."""


class _FailureFields(msgspec.Struct):
    """The fields by which APIs report a failure inside a response."""

    error: Any = None
    errors: Any = None
    ok: Any = None
    success: Any = None
    status: Any = None
    is_error: Any = msgspec.field(default=None, name="isError")
    type: Any = None
    message: Any = None
    documentation_url: Any = None
    output: Any = None
    result: Any = None

    @property
    def failed(self) -> bool:
        is_githubs = self.message and self.documentation_url
        is_boxs = self.type == "error" and isinstance(self.status, int) and self.status >= 400
        is_denied = self.ok is False or self.success is False or self.status == "error"
        return bool(self.error or self.errors or self.is_error or is_denied or is_githubs or is_boxs)


_decode_failure_fields = msgspec.json.Decoder(_FailureFields).decode


def starts_with_result(text: object) -> bool:
    return isinstance(text, str) and (text[:1] in "<[#" or text[:1].isspace()) and _FIRST.match(text) is not None


def split_results(text: str) -> tuple[list[str], str]:
    """The results in a message that starts with one in any dialect's markup, and the words that are left."""
    results, words, at = [], [], 0
    while found := (_NEXT_IN_BLOCK.match(text, at) if at else None) or RESULT.search(text, at):
        results.append(result_text(found))
        words.append(text[at : found.start()])
        at = found.end()
    return results, ("".join(words) + text[at:]).strip()


def result_text(found: re.Match[str]) -> str:
    """The text of a match of `RESULT`. Mistral's templates put the call's id beside it."""
    text = found[found.lastindex or 0]
    if found[0].startswith("[TOOL_RESULTS]") and (inner := _MISTRAL.fullmatch(text)):
        return inner[inner.lastindex or 0]
    return text


def failure_sign(result: str) -> str | None:
    """The kind of sign by which a result's text says that the call failed, in our words, or None."""
    if result.startswith('"'):
        # Some templates quote a result.
        with suppress(msgspec.DecodeError, UnicodeError):
            result = msgspec.json.decode(result, type=str)
    if not result.startswith("{"):
        return _opening_sign(result)
    try:
        said = _decode_failure_fields(result)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return _IN_A_FIELD if _ERROR_FIELD.match(result) else None
    if said.failed:
        return _IN_A_FIELD
    # Some servers put a result in an object of one field. Beside others, such a field is data.
    if isinstance(inner := said.output or said.result, str) and (sign := _opening_sign(inner)):
        return sign if len(msgspec.json.decode(result, type=dict[str, msgspec.Raw])) == 1 else None
    return None


def _opening_sign(text: str) -> str | None:
    found = _OPENING.match(text, 0, 200)
    sign = _KINDS[found.lastindex - 1] if found and found.lastindex else None
    return None if sign in _EVERYDAY and (len(text) > _LONGEST_LINE or "\n" in text.strip()) else sign
