// Shows that each kind of loss is noticed, from the same kinds of input that the real surface is read from.
import { describe, expect } from 'vitest';
import { test } from '../support/test.ts';
import { addHelp } from './surface/commands.ts';
import { additions, losses, readRecord, type Surface, updateRecord } from './surface/compare.ts';
import { typesSurface } from './surface/library.ts';
import { addSample, openApiSurface, toolsSurface } from './surface/schemas.ts';

/** Each change is `[what it is, text to replace, replacement, the loss]`. A change with no loss must be an addition. */
function testChanges(original: string, read: (text: string, world) => Surface, changes) {
  test.for(changes)('%s', ([, from, to, loss], { world }) => {
    expect(original).toContain(from);
    const before = read(original, world);
    const after = read(original.replace(from, to), world);
    if (loss) {
      expect(losses(before, after)).toContainEqual(expect.stringContaining(loss));
    } else {
      expect(losses(before, after)).toEqual([]);
      expect(additions(before, after)).not.toEqual([]);
    }
  });
}

describe('a command', () => {
  const help = `Usage: errand logs [options] [id...]

Show a transcript

Arguments:
  id                a task

Options:
  -f, --follow      go on
  --access <level>  what it may do (choices: "read",
                    "write")
  --tail <n>        only the last
`;
  function read(text: string) {
    const surface = {};
    addHelp(surface, text.split(' ').slice(2, 3), text);
    return surface;
  }
  testChanges(help, read, [
    ['is renamed', 'errand logs', 'errand log', 'errand logs is gone'],
    ['loses a flag', '  --tail <n>        only the last\n', '', 'errand logs --tail is gone'],
    ['loses a short flag', '-f, ', '', 'errand logs --follow lost: also -f'],
    ['has a flag that starts to take a value', '--follow', '--follow <ms>', '--follow lost: takes no value'],
    ['has a flag that stops taking a value', '--tail <n>', '--tail', '--tail lost: takes string'],
    ['loses a choice', '"write"', '"full"', '--access lost: takes "write"'],
    ['limits a value to choices', 'only the last', '(choices: "10")', '--tail lost: takes string'],
    ['requires an optional argument', '[id...]', '<id...>', 'errand logs now needs argument 1'],
    ['takes one id in place of many', '[id...]', '[id]', 'argument 1 lost: may be repeated'],
    ['may gain a flag', 'Options:', 'Options:\n  --quiet  say less'],
    ['may gain a choice', '"write"', '"write", "full"'],
  ]);
});

describe('printed JSON', () => {
  function read(text: string) {
    const surface = {};
    addSample(surface, 'show', JSON.parse(text));
    return surface;
  }
  testChanges('{"results": [{"error": null, "tokens": {"input": 1}}]}', read, [
    ['loses a nested field', '"input"', '"in"', 'show.results[].tokens.input is gone'],
    ['loses a field that was null', '"error": null,', '', 'show.results[].error is gone'],
    ['changes the type of a field', '1', '"1"', 'show.results[].tokens.input lost: gives number'],
    ['may gain a field', '"error"', '"latest": "a", "error"'],
  ]);
});

describe('an MCP tool', () => {
  const tools = `[{"name": "wait", "annotations": {"readOnlyHint": true}, "inputSchema": {"type": "object",
    "properties": {"ids": {"type": "array", "maxItems": 50}, "until": {"enum": ["all", "any"]}}, "required": ["ids"]}}]`;
  testChanges(tools, (text) => toolsSurface(JSON.parse(text)), [
    ['is renamed', '"wait"', '"await"', 'wait is gone'],
    ['changes an annotation', 'true', 'false', 'wait lost: readOnlyHint true'],
    ['loses an input', '"until"', '"mode"', 'wait input.until is gone'],
    ['requires an optional input', '["ids"]', '["ids", "until"]', 'wait input now needs until'],
    ['loses an enum value', ', "any"', '', 'wait input.until lost: takes "any"'],
    ['tightens a bound', '50', '49', 'wait input.ids now needs maxItems 49'],
    ['refuses unknown keys', '"required"', '"additionalProperties": false, "required"', 'now needs known keys only'],
    ['may loosen a bound', '50', '51'],
    ['may take any text in place of an enum', '"enum": ["all", "any"]', '"type": "string"'],
  ]);
});

describe('an HTTP route', () => {
  const document = `{"paths": {"/tasks": {"post": {
      "parameters": [{"in": "query", "name": "wait", "schema": {"type": "string"}}],
      "requestBody": {"content": {"application/json": {"schema": {"properties": {"goal": {"type": "string"}}}}}},
      "responses": {"202": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Task"}}}}}}}},
    "components": {"schemas": {"Task": {"required": ["id"],
      "properties": {"id": {"type": "integer"}, "status": {"enum": ["queued", "failed"]}}}}}}`;
  testChanges(document, (text) => openApiSurface(JSON.parse(text)), [
    ['changes its method', '"post"', '"put"', 'POST /tasks is gone'],
    ['changes its status code', '202', '200', 'POST /tasks 202 is gone'],
    ['loses a parameter', '"wait"', '"timeout"', 'POST /tasks query wait is gone'],
    ['requires a parameter', '"in"', '"required": true, "in"', 'POST /tasks now needs wait'],
    ['loses a request field', '"goal"', '"aim"', 'POST /tasks body.goal is gone'],
    ['requires a new request field', '{"properties": {', '{"required": ["a"], "properties": {"a": {},', 'now needs a'],
    ['loses a response field', '"status"', '"state"', 'output Task.status is gone'],
    ['may leave out a response field', '["id"]', '[]', 'output Task.id lost: always there'],
    ['may answer null', '"integer"', '["integer", "null"]', 'output Task.id now may be null'],
    ['loses a status', ', "failed"', '', 'output Task.status lost: gives "failed"'],
    ['may gain a response field', '"status"', '"latest": {"type": "string"}, "status"'],
  ]);
});

describe('the library', () => {
  const declarations = `
    export interface CallOptions { model?: string; access?: 'read' | 'write'; onEvent?(event: { seq: number }): void }
    export interface Outcome { summary: string; worker?: string; warnings: string[] }
    export declare function run(goal: string, options?: CallOptions): Promise<Outcome>;`;
  const program = "import { run } from 'errand'; run('Work').then((outcome) => outcome.warnings.push('Read'));";
  const options = { strict: true, types: [], lib: ['lib.es2015.d.ts'] };
  const read = (text, world) => typesSurface(world.write('index.d.ts', text), world.write('user.ts', program), options);
  testChanges(declarations, read, [
    ['loses an exported type', 'export interface Outcome', 'export {}; interface Outcome', 'Outcome is gone'],
    ['loses a function', 'function run', 'function start', 'run is gone'],
    ['loses an optional input', 'model?: string;', '', 'CallOptions.model is gone'],
    ['loses an optional output', 'worker?: string;', '', 'Outcome.worker is gone'],
    ['requires an optional field', 'model?', 'model', 'CallOptions now needs model'],
    ['requires an optional argument', 'options?', 'options', 'run now needs argument 2'],
    ['loses a member of a union', " | 'write'", '', 'CallOptions.access lost: takes "write"'],
    ['may leave out an output', 'summary:', 'summary?:', 'Outcome.summary lost: always there'],
    ['gives a callback less', 'seq:', 'seq?:', 'CallOptions.onEvent(argument 1).seq lost: always there'],
    ['breaks a program in another way', 'string[]', 'readonly string[]', "a user's program now does not compile"],
    ['may gain an output', 'summary:', 'latest: string; summary:'],
  ]);
});

test('the record takes additions, and is left whole if any part would lose something', ({ world }) => {
  const settings = { 'config.yaml model': [] };
  updateRecord({ settings, output: { 'exit code': ['is 3'] } }, world.cwd);
  const recorded = world.read('settings.yaml');
  const more = { ...settings, 'config.yaml tries': [] };

  const changedExitCode = { settings: more, output: { 'exit code': ['is 4'] } };
  expect(() => updateRecord(changedExitCode, world.cwd)).toThrow('exit code lost: is 3');
  expect(() => updateRecord({ settings: {} }, world.cwd)).toThrow('config.yaml model is gone');
  expect(world.read('settings.yaml')).toBe(recorded);

  updateRecord({ settings: more }, world.cwd);
  expect(readRecord('settings', world.cwd)).toEqual(more);
});
