"""Calls and results as each family's chat template writes them."""

import json

from callgym.chat.dialects.deepseek import token

DSML = "\uff5cDSML\uff5c"


def plain(value, dump=json.dumps):
    return value if isinstance(value, str) else dump(value)


def each(one, before="", between="", after=""):
    return lambda *calls: before + between.join(one(name, arguments) for name, arguments in calls) + after


def qwen(dump):
    def one(name, arguments):
        inner = "".join(f"<parameter={key}>\n{plain(value, dump)}\n</parameter>\n" for key, value in arguments.items())
        return f"<tool_call>\n<function={name}>\n{inner}</function>\n</tool_call>"

    return each(one, between="\n")


def glm(gap):
    def one(name, arguments):
        pairs = (f"<arg_key>{k}</arg_key>{gap}<arg_value>{plain(v)}</arg_value>{gap}" for k, v in arguments.items())
        return f"<tool_call>{name}{gap}{''.join(pairs)}</tool_call>"

    return each(one, between=gap)


def dsml(tag, block):
    def one(name, arguments):
        inner = "\n".join(
            f'<{tag}parameter name="{key}" string="{json.dumps(isinstance(value, str))}">'
            f"{plain(value)}</{tag}parameter>"
            for key, value in arguments.items()
        )
        return f'<{tag}invoke name="{name}">\n{inner}\n</{tag}invoke>'

    return each(one, f"<{tag}{block}>\n", "\n", f"\n</{tag}{block}>")


def deepseek(body):
    begin, end = token("tool call begin"), token("tool call end")
    return each(
        lambda name, given: begin + body.format(name, token("tool sep"), json.dumps(given)) + end,
        token("tool calls begin"),
        after=token("tool calls end"),
    )


def template(text, *around):
    return each(lambda name, given: text.replace("NAME", name).replace("JSON", json.dumps(given)), *around)


def python(name, arguments):
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


KIMI = "<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>JSON<|tool_call_end|>"
MARKED = {
    "hermes": template('<tool_call>\n{"name": "NAME", "arguments": JSON}\n</tool_call>', "", "\n"),
    "qwen3-coder": qwen(repr),
    "qwen3.5": qwen(json.dumps),
    "glm-4.5": glm("\n"),
    "glm-4.7": glm(""),
    "llama json": template('{"name": "NAME", "parameters": JSON}', "<|python_tag|>", "; ", "<|eom_id|>"),
    "llama function": template("<function=NAME>JSON</function>"),
    "llama 4": each(python, "<|python_start|>[", ", ", "]<|python_end|>"),
    "mistral v3": template('{"name": "NAME", "arguments": JSON}', "[TOOL_CALLS] [", ", ", "]</s>"),
    "mistral v11": template("[TOOL_CALLS]NAME[CALL_ID]a1b2c3d4e[ARGS]JSON"),
    "mistral v13": template("[TOOL_CALLS]NAME[ARGS]JSON"),
    "deepseek v3": deepseek("function{1}{0}\n```json\n{2}\n```"),
    "deepseek v3.1": deepseek("{0}{1}{2}"),
    "deepseek v3.2": dsml(DSML, "function_calls"),
    "deepseek v4": dsml(DSML, "tool_calls"),
    "deepseek v4.1": dsml(f"{DSML} ", "calls"),
    "deepseek v4, stripped": dsml("", "tool_calls"),
    "kimi": template(KIMI, "<|tool_calls_section_begin|>", "", "<|tool_calls_section_end|>"),
    "harmony": template(
        "<|start|>assistant<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>JSON<|call|>"
    ),
    "harmony template": template(
        "<|start|>assistant to=functions.NAME<|channel|>commentary json<|message|>JSON<|call|>"
    ),
}
BARE = {
    "llama json, bare": template('{"name": "NAME", "parameters": JSON}', "", "; "),
    "llama pythonic": each(python, "[", ", ", "]"),
    "mistral v3, stripped": template('{"name": "NAME", "arguments": JSON}', "[", ", ", "]"),
    "mistral v13, stripped": template("NAMEJSON"),
    "kimi, stripped": template("functions.NAME:0JSON"),
}
SPELLINGS = MARKED | BARE

RESULTS = {
    "qwen": "<tool_response>\nTEXT\n</tool_response>",
    "deepseek v3": f"{token('tool outputs begin')}{token('tool output begin')}TEXT{token('tool output end')}",
    "deepseek v3.2": "<function_results>\n<result>TEXT</result>\n</function_results>",
    "deepseek v4": "<tool_result>TEXT</tool_result>",
    "mistral v3": '[TOOL_RESULTS] {"content": TEXT, "call_id": "a1b2c3d4e"}[/TOOL_RESULTS]',
    "mistral v7": "[TOOL_RESULTS]a1b2c3d4e[TOOL_CONTENT]TEXT[/TOOL_RESULTS]",
    "mistral v13": "[TOOL_RESULTS]TEXT[/TOOL_RESULTS]",
    "llama": "<|start_header_id|>ipython<|end_header_id|>\n\nTEXT<|eot_id|>",
    "kimi": "## Return of functions.cancel:0\nTEXT\n",
    "harmony": "<|start|>functions.cancel to=assistant<|channel|>commentary<|message|>TEXT<|end|>",
}
