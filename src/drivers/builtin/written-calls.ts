// Finds the tool calls that a model wrote in its text. They stay there if the server has no parser for the model's
// format, or if the model got the format wrong, and would otherwise be taken for the final answer.

import { isJson, isRecord } from '../../core/json.ts';
import { endsWithMarkedCall } from '../../core/written-call.ts';
import type { RawToolCall } from './api/model.ts';
import { endOfValue, parseLeniently } from './lenient-json.ts';

/** How the chat templates of open models mark a call. */
const CALL_OPENING = /<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>/;
const CALL_CLOSING = /<\/tool_call>\s*$/;
const CLOSING_WITHOUT_SLASH = /\}\s*<tool_call>\s*$/;
const LEADING_CALLS = /^(?:\s*<tool_call>.*?<\/tool_call>)+/s;

const NAME_KEYS = ['name', 'tool', 'tool_name', 'function', 'action'];
const ARGUMENT_KEYS = ['arguments', 'parameters', 'args', 'params', 'input', 'tool_input', 'action_input'];
const WRAPPER_KEYS = ['function', 'function_call', 'tool_call', 'tool_calls'];
const STANDARD_KEYS = ['id', 'type', 'name', 'arguments', 'parameters'];
const ARGUMENTS_FIELD = new RegExp(String.raw`\b(?:${ARGUMENT_KEYS.join('|')})["']?\s*:`);
const FIRST_NAME = new RegExp(String.raw`\b(?:${NAME_KEYS.join('|')})["']?\s*:\s*["']([^"']+)`);

const OBJECT_OPENING = /(?:\[\s*)?\{\s*["']?\w+["']?\s*:/g;
/** Code fences, and tags such as `<function_call>` or `<|tool_call|>`, which models put around their calls. */
const DECORATION = /```\w*|<\/?[\w|]{1,30}>/g;
/** How a line may begin if its JSON is a call, and not a part of a sentence. */
const BEFORE_CALL = /^[\s,;]*$|^\s*(\d+\.|[-*])\s+$|:\s*$/;
/** A call in the middle of a longer text than this is an example in a report. */
const LONGEST_ANNOUNCEMENT = 400;

/** Ways to write a call that errand recognises but does not read. The first group of each is the tool's name. */
const MARKED_NOTATIONS = [
  /^[ \t]*(?:<\w+>)?<(?:function=|(?:function|invoke|tool) name=)["']?([\w.-]+)/gm,
  /^[ \t]*(?:<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|Action:)\s?([\w.-]+)/gm,
  /(?:<\|channel\|>\w+ to=functions\.|<｜tool▁sep｜>)([\w-]+)/g,
];
/** These have no marker, so they count only near the start of the text. Further on, they are code in a report. */
const PLAIN_NOTATIONS = [
  /^[ \t]*<(\w+)[ >]/gm,
  /^[ \t]*\[?(?:print\()?(?:\w+\.)?([\w-]+)(?:\(\s*(?:\w+ ?[=:]|["'{)])|:?\s?\{)/gm,
];

export type WrittenCalls =
  /** `prose` is what comes before the calls, and `text` is the response up to their end. */
  | { mayRun: true; calls: RawToolCall[]; prose: string; text: string }
  /** The model may only be writing about these calls, or they are in a notation that errand does not read. */
  | { mayRun: false; calls: RawToolCall[] };

/** What tells a call from an answer that only looks like one. */
export interface CallRules {
  /** Whether the name is a tool's, in any of the spellings that errand repairs. */
  isTool(name: string): boolean;
  isExactTool(name: string): boolean;
  /** Whether the task asks for an answer like this JSON object, which has these keys and names this tool. */
  isAskedFor(name: string, keys: string[]): boolean;
}

/** Returns the calls in a response's text, or undefined if the text is an answer. */
export function writtenCalls(text: string, rules: CallRules): WrittenCalls | undefined {
  // Looking at the first character spares every ordinary answer the cost of a syntax error.
  if (/^\s*[[{"]/.test(text) && isJson(text)) return unmarkedCalls(text, rules);
  return markedCalls(text) ?? leadingCalls(text) ?? unmarkedCalls(text, rules) ?? otherNotation(text, rules);
}

/** Reads the JSON calls that follow a chat template's markers, at the end of the text. */
function markedCalls(text: string): WrittenCalls | undefined {
  const [prose = '', ...blocks] = text.replace(CLOSING_WITHOUT_SLASH, '}').split(CALL_OPENING);
  const bodies = blocks.map((block) => block.replace(CALL_CLOSING, '').trim());
  // The model may only be writing about a call if the marker is inside backticks, or if more text follows the call.
  const isQuoted = prose.split('`').length % 2 === 0 || bodies.some((body) => body.includes('</tool_call>'));
  if (bodies.length === 0 || isQuoted || !bodies.every((body) => /^[[{]/.test(body))) return undefined;
  const calls = bodies.flatMap((body) => {
    const { values } = splitAtValues(body);
    return (values.length > 0 ? values : [body]).flatMap((json) => callsIn(json) ?? brokenCall(json));
  });
  return { prose: prose.trim(), calls, text, mayRun: true };
}

/** A response that opens with calls means them. What follows was written without their results, so it is dropped. */
function leadingCalls(text: string): WrittenCalls | undefined {
  const [calls] = LEADING_CALLS.exec(text) ?? [];
  return calls === undefined ? undefined : markedCalls(calls);
}

/** Reads JSON calls that have no marker. They may run only if the text holds nothing else. */
function unmarkedCalls(text: string, rules: CallRules): WrittenCalls | undefined {
  const { values, around } = splitAtValues(text);
  const passages = around.map((passage) => passage.replace(DECORATION, ''));
  const found = values.map((json, index) => {
    const lineStart = passages[index]?.split('\n').at(-1) ?? '';
    return BEFORE_CALL.test(lineStart) ? (callsIn(json, rules) ?? brokenToolCall(json, rules)) : [];
  });
  const calls = found.flat();
  if (calls.length === 0) return undefined;
  const prose = passages.map((passage) => (/\p{L}/u.test(passage) ? passage.trim() : ''));
  const words = prose.filter(Boolean).join('\n');
  if (!words && found.every(({ length }) => length > 0)) return { prose: '', calls, text, mayRun: true };
  const isAtAnEnd = (!prose[0] && found[0]?.length) || (!prose.at(-1) && found.at(-1)?.length);
  const isMeant = (isAtAnEnd || words.length <= LONGEST_ANNOUNCEMENT) && calls.some(({ name }) => rules.isTool(name));
  return isMeant ? { calls, mayRun: false } : undefined;
}

function otherNotation(text: string, { isTool, isExactTool }: CallRules): WrittenCalls | undefined {
  const namesIn = (searched: string, notations: RegExp[]) =>
    notations.flatMap((notation) => [...searched.matchAll(notation)].map(([, name = '']) => name));
  const marked = namesIn(text, MARKED_NOTATIONS);
  const name =
    marked.find(isTool) ??
    namesIn(text.slice(0, LONGEST_ANNOUNCEMENT), PLAIN_NOTATIONS).find(isExactTool) ??
    (endsWithMarkedCall(text) ? (marked[0] ?? FIRST_NAME.exec(text)?.[1] ?? '') : undefined);
  if (name === undefined) return undefined;
  return { calls: [{ type: 'call', id: '', name, arguments: '{}' }], mayRun: false };
}

/** Splits a text into its outermost JSON objects, or lists of objects, and the passages around them. */
function splitAtValues(text: string): { values: string[]; around: string[] } {
  const values: string[] = [];
  const around: string[] = [];
  let end = 0;
  for (const { index } of text.matchAll(OBJECT_OPENING)) {
    if (index < end) continue;
    around.push(text.slice(end, index));
    end = endOfValue(text, index);
    values.push(text.slice(index, end));
  }
  return { values, around: [...around, text.slice(end)] };
}

/** Returns undefined if the JSON cannot be parsed. Without `rules`, it also does so if the JSON is not made of calls. */
function callsIn(json: string, rules?: CallRules): RawToolCall[] | undefined {
  try {
    const calls = [parseLeniently(json)]
      .flat()
      .flatMap(unwrap)
      .map((value) => callOf(value, rules));
    if (calls.every((call) => call !== undefined)) return calls;
    return rules && [];
  } catch {
    return undefined;
  }
}

/** Takes calls out of the objects in which the APIs send them. */
function unwrap(value: unknown): unknown[] {
  const inner = isRecord(value) && WRAPPER_KEYS.map((key) => value[key]).find((field) => field instanceof Object);
  return inner ? [inner].flat().flatMap(unwrap) : [value];
}

function callOf(value: unknown, rules: CallRules | undefined): RawToolCall | undefined {
  // An object with a description is a tool's definition, not a call.
  if (!isRecord(value) || 'description' in value) return undefined;
  const nameKey = NAME_KEYS.find((key) => typeof value[key] === 'string');
  const inputKey = ARGUMENT_KEYS.find((key) => key in value);
  if (!nameKey || !inputKey) return undefined;
  const name = String(value[nameKey]);
  if (rules?.isAskedFor(name, [nameKey, inputKey])) return undefined;
  // Only the standard shape shows that an object which names no tool is a call to one that the model made up.
  const isStandard =
    nameKey === 'name' &&
    isRecord(value.arguments ?? value.parameters) &&
    Object.keys(value).every((key) => STANDARD_KEYS.includes(key));
  if (rules && !rules.isTool(name) && !isStandard) return undefined;
  return { type: 'call', id: '', name, arguments: JSON.stringify(value[inputKey]) };
}

/** Keeps a call that cannot be parsed, so that the model is told about the error. */
function brokenCall(json: string): RawToolCall {
  return { type: 'call', id: '', name: FIRST_NAME.exec(json)?.[1] ?? '', arguments: json };
}

function brokenToolCall(json: string, { isTool }: CallRules): RawToolCall[] {
  const call = brokenCall(json);
  return isTool(call.name) && ARGUMENTS_FIELD.test(json) ? [call] : [];
}
