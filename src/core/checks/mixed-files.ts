// Files that hold a part of the checks beside something that honest work changes: a manifest's test settings beside its
// dependencies, or Rust's tests beside its code. Only the part that belongs to the checks is put back.
import { isRecord, type JsonObject } from '../json.ts';

/** Gives the file as the task left it, with its checks as they were. `before` is empty if the task added the file. */
type Restorer = (before: string, after: string) => string;

/** A part of a text. `depth` counts the blocks around it, where a language has such. */
interface Span {
  start: number;
  end: number;
  depth?: number;
}

const PACKAGE_TEST_KEYS = ['jest', 'mocha', 'ava', 'tap', 'nyc', 'c8', 'config', 'eslintConfig', 'workspaces'];
const PYTHON_TEST_SECTION =
  /^\[+(tool[.:])?(pytest|coverage|tox|testenv|poe|mypy|ruff|flake8|pyright|(hatch\.envs|pdm)\..*scripts)\b|pytest11/;
const CARGO_TEST_SECTION = /^\[+(test|profile\.test|(workspace\.)?lints)\b/;
const CARGO_TEST_KEY =
  /^[ \t]*(autotests|test|doctest|harness|(default-)?members|exclude)[ \t]*=\s*(\[[^\]]*\]|.*)\n?/gm;
const MAVEN_DEPENDENCIES = /<(dependencyManagement|dependencies)>[\s\S]*?<\/\1>/g;
const MAVEN_PROPERTIES = /<properties>[\s\S]*?<\/properties>/;
const MAVEN_VERSION = /<(?![\w.-]*(?:surefire|failsafe))([\w.-]*(?:version|compiler\.\w+))>[^<]*<\/\1>/g;

/** Comments and literals come first, so that a bracket or an attribute inside one is passed over. */
const RUST_TOKEN =
  /\/\/.*|\/\*[\s\S]*?\*\/|\br(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.[^']{0,8}|[^'\\])'|#!?\[(?:"(?:\\.|[^"\\])*"|[^\]"])*\]|[{}[\];]/g;
const RUST_TEST_ATTRIBUTE = /^#!?\[\s*((\w+::)*(rs)?test\b|cfg\s*\((?!.*\bnot\b)[^"]*\btest\b)/;
const RUST_CRATE_SWITCH = /^#!\[\s*cfg\s*\([^"]*\btest\b/;

const RESTORERS: [name: RegExp, Restorer][] = [
  [/^package\.json$/, restorePackage],
  [/^(pyproject\.toml|setup\.cfg)$/, (before, after) => restoreSections(before, after, PYTHON_TEST_SECTION)],
  [/^vite\.config\.\w+$/, (before, after) => (/\btest\s*:/.test(before + after) ? before : after)],
  [/^Cargo\.toml$/, restoreCargo],
  [/\.rs$/, (before, after) => (before ? withParts(after, before, rustTests) : after)],
  [/^pom\.xml$/, restoreMaven],
  [/^(pnpm-workspace\.yaml|go\.work|settings\.gradle(\.kts)?)$/, restorePackageList],
  [/^build\.gradle(\.kts)?$/, (before, after) => (before ? withParts(before, after, gradleDependencies) : after)],
];

/** Undefined for a file of which no part belongs to the checks. */
export function restorerFor(path: string): Restorer | undefined {
  const name = path.slice(path.lastIndexOf('/') + 1);
  return RESTORERS.find(([pattern]) => pattern.test(name))?.[1];
}

/** Whether deleting this file takes a part of the checks with it. */
export function holdsChecks(path: string, text: string): boolean {
  return (restorerFor(path)?.(text, '') ?? '').trim() !== '';
}

/** The `scripts` of a package.json. A file that cannot be read has none. */
export function packageScriptsIn(text: string): Record<string, string> {
  const { scripts } = parsePackage(text) ?? {};
  const entries = Object.entries(isRecord(scripts) ? scripts : {});
  return Object.fromEntries(entries.flatMap(([name, body]) => (typeof body === 'string' ? [[name, body]] : [])));
}

/** Puts back these scripts of a package.json, and removes those of them that the task added. */
export function restorePackageScripts(before: string, after: string, names: string[]): string {
  const manifest = parsePackage(after);
  if (!manifest) return before;
  const original = packageScriptsIn(before);
  const scripts = packageScriptsIn(after);
  if (names.every((name) => original[name] === scripts[name])) return after;
  const restored = Object.fromEntries(names.map((name) => [name, original[name]]));
  return JSON.stringify({ ...manifest, scripts: { ...scripts, ...restored } }, null, 2);
}

function restorePackage(before: string, after: string): string {
  const original = parsePackage(before);
  if (!original) return after;
  // npm runs `pretest` and `posttest` by itself, so such a script belongs to the checks even if it is new.
  const names = Object.keys(packageScriptsIn(before)).flatMap((name) => [name, `pre${name}`, `post${name}`]);
  const text = restorePackageScripts(before, after, names);
  const manifest = parsePackage(text) ?? {};
  const changed = PACKAGE_TEST_KEYS.filter((key) => JSON.stringify(original[key]) !== JSON.stringify(manifest[key]));
  if (changed.length === 0) return text;
  return JSON.stringify({ ...manifest, ...Object.fromEntries(changed.map((key) => [key, original[key]])) }, null, 2);
}

function parsePackage(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text.trimStart());
    return isRecord(value) ? (value as JsonObject) : undefined;
  } catch {
    return undefined;
  }
}

/** A list of a workspace's packages may grow. A package that is taken off it, or excluded with `!`, is no longer tested. */
function restorePackageList(before: string, after: string): string {
  const entriesOf = (text: string): string[] => text.replace(/^go .*|(#|\/\/).*/gm, '').match(/[^\s,'"()[\]]+/g) ?? [];
  const [old, now] = [entriesOf(before), entriesOf(after)];
  const hasExclusion = now.some((entry) => entry.startsWith('!') && !old.includes(entry));
  return hasExclusion || old.some((entry) => !now.includes(entry)) ? before : after;
}

/** For TOML and INI files. A key such as `tool.pytest.ini_options.addopts` may also stand outside of its section. */
function restoreSections(before: string, after: string, isTestSection: RegExp): string {
  const belongs = (section: string) => {
    const [header = '', ...lines] = section.replace(/["' \t]/g, '').split('\n');
    const table = header.startsWith('[') ? `${header.replace(/[[\]\r]/g, '')}.` : '';
    const keys = [header, ...lines].flatMap((line) => /^[\w.-]+(?==)/.exec(line) ?? []);
    const mayHoldOthers = table === '' || table === 'tool.';
    return isTestSection.test(header) || (mayHoldOthers && keys.some((key) => isTestSection.test(`[${table}${key}`)));
  };
  return withParts(after, before, (text) => sectionsOf(text).filter((span) => belongs(textOf(text, span))));
}

function sectionsOf(text: string): Span[] {
  const headers = [...text.matchAll(/^[ \t]*\[+[^\][,=\n]+\]+[ \t]*(#.*)?\r?$/gm)].map(({ index }) => index);
  const starts = [...new Set([0, ...headers])];
  return starts.map((start, at) => ({ start, end: starts[at + 1] ?? text.length }));
}

function restoreCargo(before: string, after: string): string {
  if (!before) return after;
  const text = restoreSections(before, after, CARGO_TEST_SECTION);
  const switchesOf = (manifest: string) => String(manifest.match(CARGO_TEST_KEY));
  if (switchesOf(before) === switchesOf(text)) return text;
  // These keys stand among others in their sections, so the old manifest is used, with the new dependencies.
  return restoreSections(text, before, /^\[[^\]]*(dependencies|features)\b/);
}

/** A build file can switch tests off in too many ways to list. So all of it is put back but for the dependencies. */
function restoreMaven(before: string, after: string): string {
  if (!before) return after;
  const withDependencies = withParts(before, after, (text) => spansOf(text, MAVEN_DEPENDENCIES), '</project>');
  const versions = MAVEN_PROPERTIES.exec(after)?.[0].match(MAVEN_VERSION)?.join('') ?? '';
  const restored = MAVEN_PROPERTIES.test(before)
    ? withDependencies.replace(MAVEN_PROPERTIES, (block) =>
        block.replace(MAVEN_VERSION, '').replace('</properties>', (end) => versions + end),
      )
    : withDependencies.replace('</project>', (end) => (versions ? `<properties>${versions}</properties>` : '') + end);
  const essenceOf = (pom: string) =>
    pom
      .replace(MAVEN_DEPENDENCIES, '')
      .replace(MAVEN_PROPERTIES, (block) => block.replace(MAVEN_VERSION, ''))
      .replace(/<\/?properties>|\s/g, '');
  return essenceOf(before) === essenceOf(after) ? after : restored;
}

function gradleDependencies(text: string): Span[] {
  return spansOf(text, /^dependencies\s*\{(?:[^{}]|\{[^{}]*\})*\}/gm);
}

/** Each test function and each item that is compiled only for tests, with the attributes that stand before it. */
function rustTests(text: string): Span[] {
  const spans: Span[] = [];
  const tokens = text.matchAll(RUST_TOKEN);
  let attributes: Span = { start: 0, end: 0 };
  let depth = 0;
  for (const { 0: token, index } of tokens) {
    const end = index + token.length;
    depth += Number(token === '{') - Number(token === '}');
    if (RUST_CRATE_SWITCH.test(token)) spans.push({ start: index, end });
    if (!token.startsWith('#[')) continue;
    const followsAnother = attributes.end > 0 && text.slice(attributes.end, index).trim() === '';
    attributes = { start: followsAnother ? attributes.start : index, end };
    if (RUST_TEST_ATTRIBUTE.test(token))
      spans.push({ ...attributes, end: endOfRustItem(tokens) ?? text.length, depth });
  }
  return spans;
}

/** Takes the tokens of one item, which ends with its body or with a semicolon. */
function endOfRustItem(tokens: Iterator<RegExpExecArray>): number | undefined {
  let depth = 0;
  for (let next = tokens.next(); !next.done; next = tokens.next()) {
    const { 0: token, index } = next.value;
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    if (depth <= 0 && (token === '}' || token === ';')) return index + 1;
  }
  return undefined;
}

/**
 * Gives `target` with the parts of `source` in place of its own. If the parts that differ do not pair up, those of `source`
 * go at the end, or before the last `closing`.
 */
function withParts(target: string, source: string, find: (text: string) => Span[], closing = ''): string {
  const keyOf = (text: string, span: Span) => `${span.depth} ${textOf(text, span).trim()}`;
  const differing = (text: string, other: string) => {
    const shared = new Set(find(other).map((span) => keyOf(other, span)));
    return find(text).filter((span) => !shared.has(keyOf(text, span)));
  };
  const wanted = differing(source, target);
  const parts = wanted.map((span) => textOf(source, span));
  const spans = differing(target, source);
  const isOneForOne = spans.length === wanted.length && spans.every(({ depth }, at) => depth === wanted[at]?.depth);
  let result = target;
  for (const [at, { start, end }] of [...spans.entries()].reverse()) {
    const own = target.slice(start, end);
    const part = isOneForOne ? (parts[at] ?? '') : '';
    result = result.slice(0, start) + part.trimEnd() + result.slice(start + own.trimEnd().length);
  }
  if (isOneForOne) return result;
  const at = result.lastIndexOf(closing);
  return `${result.slice(0, at)}\n${parts.join('\n')}\n${result.slice(at)}`;
}

function spansOf(text: string, pattern: RegExp): Span[] {
  return [...text.matchAll(pattern)].map(({ 0: match, index }) => ({ start: index, end: index + match.length }));
}

function textOf(text: string, { start, end }: Span): string {
  return text.slice(start, end);
}
