import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { json } from '../../../src/mcp/setup/formats/json.ts';
import { toml } from '../../../src/mcp/setup/formats/toml.ts';
import { yaml } from '../../../src/mcp/setup/formats/yaml.ts';

const PATH = ['servers', 'errand'];
const ENTRY = { command: '/opt/my "tools"/né # 1\\node', args: ['mcp', 'no'], timeout: 1800, env: { 'A.B': '${A}' } };

const FILES = [
  [json, '{}'],
  [json, '{\n  "theme": "dark"\n}\n'],
  [json, '{"a":1,"servers":{"other":{"command":"x"}}}'],
  [json, '// top\n{\n\t"a": [1,2], // why, and "how"\n\t/* last, */\n}\n'],
  [json, '{\n    "servers": {\n        "other": { "url": "http://x" } // mine, all mine\n    },\n    "z": 1e3\n}'],
  [json, '{\n  "servers": {\n    // none yet\n  }\n}\n'],
  [json, '{\n  "a": 1 /* c */ ,\n  "errand": "not this one",\n}\n'],
  [toml, ''],
  [toml, 'model = "x"   # mine'],
  [toml, '# top\n[servers.other]\ncommand = \'x\'\n\n[z]\ntext = """\n[servers.errand]\n"""\n\n# the end\n'],
  [toml, '[servers]\nother = { command = "x" }\n\n\n'],
  [toml, '[servers.errand-2]\ncommand = "x"\n[[list]]\nwhen = 1979-05-27\n'],
  [yaml, ''],
  [yaml, '# only a comment\n'],
  [yaml, 'model:   x  # mine'],
  [yaml, '---\nservers:\n    other:\n        args:\n        - a\n        - b # last\n\n# Next section\nz: 1\n'],
  [yaml, 'servers:\n  # mine\n  other: {command: x}\ntext: |\n  servers:\n    errand: 1\n'],
  [yaml, 'a: &a\n  b: 1\ntext: >\n  folded\n  lines\n\n# the end\n'],
  [yaml, 'servers: { other: { command: x } } # flow\nz: 1\n'],
  [yaml, 'servers: {}\nz: 1\n'],
  [yaml, '{\n  "model": { "default": "x" }\n}\n'],
];

describe.each(['\n', '\r\n'])('with %j line ends', (eol) => {
  test.each(FILES.map(([format, text]) => [text.replaceAll('\n', eol), format]))(
    'adding to %j changes nothing else, and removing restores it to the byte',
    (text, format) => {
      const before = format.parse(text) ?? {};
      const added = format.add(text, PATH, ENTRY);
      expect(format.parse(added)).toEqual({ ...before, servers: { ...before.servers, errand: ENTRY } });
      if (text.includes('\r\n')) expect(added).not.toMatch(/[^\r]\n/);
      expect(format.remove(added, PATH)).toBe(text);
    },
  );
});

test('any JSON file, however it is indented, is restored to the byte', () => {
  const object = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }), { maxKeys: 4 });
  const check = (rest, servers, indent) => {
    const text = JSON.stringify({ ...(Object.keys(servers).length > 0 && { servers }), ...rest }, null, indent);
    const added = json.add(text, PATH, ENTRY);
    expect(JSON.parse(added).servers.errand).toEqual(ENTRY);
    expect(json.remove(added, PATH)).toBe(text);
  };
  fc.assert(fc.property(object, object, fc.constantFrom(0, 2, 4, '\t'), check), { seed: 4 });
});

test.each([
  ['servers:\nz: 1\n', yaml],
  ['servers: null # none\nz: 1\n', yaml],
  ['servers:\n  # other:\n  #   command: x\nz: 1\n', yaml],
  ['{ "servers": null, "z": 1 }', yaml],
  ['{ "servers": null, "z": 1 }', json],
  ['{ "servers": {}, "z": 1 }', json],
  ['servers = {}\nz = 1\n', toml],
])('an empty section, as in %j, is filled and keeps its comments', (text, format) => {
  const added = format.add(text, PATH, ENTRY);
  expect(format.parse(added)).toEqual({ servers: { errand: ENTRY }, z: 1 });
  expect(added.match(/servers/g)).toHaveLength(1);
  for (const comment of text.match(/#.*/g) ?? []) expect(format.remove(added, PATH)).toContain(comment);
});

test.each([
  [
    '{ "servers": {\n  "errand": {},\n  // theirs\n  "other": 1\n} }',
    '{ "servers": {\n  // theirs\n  "other": 1\n} }',
    json,
  ],
  [
    'a = 1\n\n[servers."errand"]\ncommand = "x"\n\n# theirs\n[b]\nc = 1\n\n[servers.errand.env]\nK = "v"\n',
    'a = 1\n\n# theirs\n[b]\nc = 1\n',
    toml,
  ],
  ['[servers]\nerrand.command = "x"\nother.command = "y"\n', '[servers]\nother.command = "y"\n', toml],
  ['servers = { errand = { command = "x" }, other = {} }\n', 'servers = { other = {} }\n', toml],
  ['servers:\n  errand:\n    args:\n    - mcp\n  # theirs\n  other: 1\n', 'servers:\n  # theirs\n  other: 1\n', yaml],
])('an entry that someone else wrote is removed whole from %j', (text, rest, format) => {
  expect(format.remove(text, PATH)).toBe(rest);
});
