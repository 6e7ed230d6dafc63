// Turns the settings table into text. A generated part of a file lies between the comments `generated: NAME` and
// `end generated`, and the rest of the file is written by hand.

import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { ALL_SETTINGS, CALL_SETTINGS, jsonFormOf, narrowingOf } from '../src/core/settings/lists.ts';
import { multipleOf } from '../src/core/settings/values.ts';

const GENERATED_PART = /^( *(?:\/\/|<!--) generated: (\w+).*\n)[\s\S]*?^(?= *(?:\/\/|<!--) end generated)/gm;
const LINE_WIDTH = 120;

/** Each file that has generated parts, with the text that it should have. */
export function generatedFiles() {
  return [regenerate('../docs/settings.md', manualTable), regenerate('../src/core/requests.ts', optionTypes)];
}

function regenerate(file, partNamed) {
  const path = fileURLToPath(new URL(file, import.meta.url));
  const text = readFileSync(path, 'utf8').replace(GENERATED_PART, (_, start, name) => `${start}${partNamed(name)}\n`);
  return { path, text };
}

const code = (text) => `\`${text}\``;

function meaningOf({ help, doc = help, aliases = [] }) {
  const sentence = doc.replace(/^\[?[a-z]/, (start) => start.toUpperCase());
  return aliases.length > 0 ? `${sentence}. Alias: ${aliases.map(code).join(', ')}` : sentence;
}

function defaultText(setting) {
  const multiple = multipleOf(setting);
  if (multiple) return `${multiple.times} × ${code(multiple.of)}`;
  const value = setting.default;
  if (value === undefined) return '';
  if (typeof value === 'number') return String(value);
  if (typeof value !== 'object') return code(value);
  return Object.values(value).map(code).join(', ') || 'None';
}

// The manual

const COLUMNS = {
  Setting: ({ name }) => code(name),
  Default: (setting) => setting.defaultDoc ?? defaultText(setting),
  Meaning: meaningOf,
  'Set in': ({ where }) => (where.length === Object.keys(PLACES).length ? 'Any' : placesText(where)),
  Child: (setting) => (narrowingOf(setting) ? 'narrow' : setting.child),
  Guards: guardsOf,
};

const PLACES = { task: 'task', call: 'call', entry: 'entry', env: 'variable', project: 'project', user: 'user' };

const COLUMNS_OF_GROUP = {
  work: ['Setting', 'Meaning'],
  agent: ['Setting', 'Meaning', 'Guards'],
  file: ['Setting', 'Default', 'Meaning', 'Set in', 'Guards'],
};

function manualTable(group) {
  const columns = COLUMNS_OF_GROUP[group] ?? Object.keys(COLUMNS);
  const row = (cells) => `|${cells.map((cell) => (cell ? ` ${cell} ` : ' ')).join('|')}|`;
  const settings = ALL_SETTINGS.filter((setting) => setting.group === group);
  const rows = settings.map((setting) => row(columns.map((column) => COLUMNS[column](setting))));
  return ['', row(columns), `|${'---|'.repeat(columns.length)}`, ...rows, ''].join('\n');
}

function placesText(where) {
  const missing = Object.keys(PLACES).filter((place) => !where.includes(place));
  const list = (places) => places.map((place) => PLACES[place]).join(', ');
  return missing.length < where.length ? `Any but ${list(missing)}` : `Only ${list(where)}`;
}

function guardsOf({ needsTrust, agentMaySet, where }) {
  const trust = needsTrust === true ? 'trust' : 'trust to widen';
  const isUserOnly = where.includes('call') && !agentMaySet;
  return [needsTrust && trust, isUserOnly && 'no agent'].filter(Boolean).join(', ');
}

// The library's types. They are written out so that a user's editor shows plain interfaces with doc comments.

const TYPES = {
  string: 'string',
  strings: 'string[]',
  'string or strings': 'string | string[]',
  boolean: 'boolean',
  integer: 'number',
  number: 'number',
  duration: 'Duration',
  object: 'JsonObject',
};

function optionTypes(part) {
  const settings = CALL_SETTINGS.filter(({ where }) => where.includes('task') === (part === 'TaskOptions'));
  const fields = settings.map((setting) => `${docComment(setting)}\n  ${setting.name}?: ${typeOf(setting)};`);
  return ['', ...fields, ''].join('\n');
}

function typeOf(setting) {
  if (setting.name === 'access') return 'Access';
  if (setting.type === 'check' || setting.type === 'notifier') return 'string | false';
  if (setting.type === 'choice') return setting.choices.map((choice) => `'${choice}'`).join(' | ');
  return TYPES[jsonFormOf(setting)];
}

function docComment(setting) {
  const meaning = meaningOf({ ...setting, aliases: [] }).replace(/\[([^\]]+)\]\([^)]+\)/g, '$1');
  const byDefault = defaultText(setting);
  const text = byDefault ? `${meaning}. Default: ${byDefault.replace(/^None$/, 'none')}.` : `${meaning}.`;
  const oneLine = `  /** ${text} */`;
  if (oneLine.length <= LINE_WIDTH) return oneLine;
  const lines = text.match(new RegExp(`\\S.{0,${LINE_WIDTH - 6}}(?= |$)`, 'g'));
  return ['  /**', ...lines.map((line) => `   * ${line}`), '   */'].join('\n');
}
