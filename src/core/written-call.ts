// Recognises a tool call that a model wrote as text, which happens when its server has no parser for its format.

/** How the chat templates of open models start a call, up to the first sign of its content. */
const MARKED_START =
  /(?:<tool_call>|<tool_use>|<function_calls>|\[TOOL_CALLS\]|<\|python_tag\|>)\s*(?:[[{<]|\w+[[{(])|<function=\w|<invoke name="/;
const MARKED_END = /(?:[}\])]|<\/(?:tool_call|tool_use|function_calls|function|invoke)>)$/;
const FENCE_LINE = /^```\w*\s*$/gm;

const NAME = String.raw`["'](?:name|tool|tool_name)["']\s*:\s*["']([\w.:-]{1,80})["']`;
const ARGUMENTS = String.raw`["'](?:arguments|parameters|args|input)["']\s*:\s*["']?\{`;
/** The start of a list of calls or of one call, with the fields that the APIs put before a call's name. */
const OPENING = String.raw`^(?:\{\s*["']tool_calls["']\s*:)?[[\s]*\{\s*(?:["'](?:id|type)["']\s*:\s*["'][\w-]*["']\s*,\s*){0,2}(?:["']function["']\s*:\s*\{\s*)?`;
const NAME_FIRST = new RegExp(String.raw`${OPENING}${NAME}\s*,\s*${ARGUMENTS}`);
const NAME_LAST = new RegExp(String.raw`${OPENING}${ARGUMENTS}.*${NAME}[\s}\]]+$`, 's');
/** The parameters of a tool's definition are a JSON Schema, and a definition is a fair answer. */
const DEFINITION = /["']parameters["']\s*:\s*\{\s*["'](?:type["']\s*:\s*["']object|properties)["']/;
/** Agents name their tools with these words. JSON about anything else, such as `get_weather`, may be the answer. */
const TOOL_WORD =
  /(?:^|[^a-z])(?:read|write|edit|replace|patch|files?|directory|search|grep|glob|ls|terminal|shell|bash|exec|execute|command|web|todo|task|agent|mcp)(?:$|[^a-z])/;

/** Whether the text is a tool call and no answer. */
export function isWrittenToolCall(text: string): boolean {
  return endsWithMarkedCall(text) || isOnlyJsonCalls(text);
}

/** A call inside backticks, or with more text after it, is only being written about. */
export function endsWithMarkedCall(text: string): boolean {
  const start = text.search(MARKED_START);
  if (start === -1) return false;
  const isQuoted = text.slice(0, start).split('`').length % 2 === 0;
  return !isQuoted && MARKED_END.test(text.trimEnd().slice(-20));
}

function isOnlyJsonCalls(text: string): boolean {
  const json = text.replace(FENCE_LINE, '').trim();
  const name = (NAME_FIRST.exec(json) ?? NAME_LAST.exec(json))?.[1];
  if (name === undefined || !/[}\]]$/.test(json) || DEFINITION.test(json)) return false;
  return TOOL_WORD.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, '_').toLowerCase());
}
