// The user's own rules for Gemini CLI. A request for permission looks the same whether a rule or a default caused it,
// so errand reads the rules and matches them as Gemini CLI does.

import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { getStaticTOMLValue, parseTOML } from 'toml-eslint-parser';
import type { DriverContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { at, listAt, numberAt, textAt } from '../../../shared/fields.ts';
import type { UserRule } from '../dialect.ts';
import { type GeminiSettings, geminiHome, readOrEmpty, textsAt } from './settings.ts';

export const SHELL = 'run_shell_command';
/** A rule's rank is its tier and its priority within that tier, as in 4350. */
const TIERS = { extension: 2000, user: 4000, admin: 5000 };

export interface Rule {
  /** A tool's full name, or a pattern such as `mcp_docs_*`. */
  tool: string;
  server?: string;
  /** A regular expression for the call's arguments, as `serialize` writes them. */
  pattern?: string;
  decision: string;
  rank: number;
  /** How the user knows the rule, as in `the rule "git push" in git.toml`. */
  name: string;
}

interface Call {
  tool: string;
  server: string | undefined;
  /** Undefined if errand could not learn them. */
  args: unknown;
}

/** Reads the rules of the user, of the user's extensions and of an administrator. The one that ranks highest is first. */
export async function readRules(context: DriverContext, settings: GeminiSettings): Promise<Rule[]> {
  const extensions = (await pathsIn(join(geminiHome(context), 'extensions'))).map((path) => join(path, 'policies'));
  const lists = await Promise.all([
    ...settings.adminPolicyPaths.map((path) => readPolicies(path, TIERS.admin)),
    ...settings.policyPaths.map((path) => readPolicies(path, TIERS.user)),
    ...extensions.map((path) => readPolicies(path, TIERS.extension)),
  ]);
  return [...lists.flat(), ...settings.layers.flatMap(({ value }) => rulesInSettings(value))].sort(
    (a, b) => b.rank - a.rank,
  );
}

/** The rule that does not allow a call. For a shell, a rule against any of its commands counts. */
export function ruleAgainst(rules: Rule[], call: Call): UserRule | undefined {
  const commands = call.tool === SHELL ? commandsIn(textAt(call.args, 'command')) : [];
  const deciding = [call.args, ...commands.map((command) => ({ command }))].map((args) =>
    rules.find((rule) => coversTool(rule, call) && coversArguments(rule, args)),
  );
  const denies = deciding.find((rule) => rule?.decision === 'deny');
  const rule = denies ?? deciding.find((rule) => rule?.decision === 'ask_user');
  return rule && { name: rule.name, decision: denies ? 'deny' : 'ask' };
}

function coversTool(rule: Rule, { tool, server }: Call): boolean {
  if (rule.server && !(rule.server === '*' ? server : rule.server === server)) return false;
  if (rule.tool.endsWith('*')) return tool.startsWith(rule.tool.slice(0, -1));
  return [rule.tool, `mcp_${server}_${rule.tool}`].includes(tool);
}

/** If errand cannot tell, a rule that restricts is taken to match, and a rule that allows is not. */
function coversArguments({ pattern, decision }: Rule, args: unknown): boolean {
  if (pattern === undefined) return true;
  if (!isRecord(args)) return decision !== 'allow';
  // Gemini CLI uses RE2, which has flags inside a pattern.
  const flags = /\(\?([ims]+)\)/.exec(pattern);
  try {
    return new RegExp(pattern.replace(flags?.[0] ?? '', ''), flags?.[1]).test(serialize(args));
  } catch {
    return decision !== 'allow';
  }
}

/** Gemini CLI matches a pattern against JSON with sorted keys, and a NUL on both sides of each argument. */
function serialize(args: Record<string, unknown>): string {
  const sorted = (record: Record<string, unknown>) => Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
  const inOrder = (_: string, value: unknown) => (isRecord(value) ? Object.fromEntries(sorted(value)) : value);
  return `{${sorted(args).map(([key, value]) => `\0${JSON.stringify(key)}:${JSON.stringify(value, inOrder)}\0`)}}`;
}

/** Words that stand before a command without being it: keywords, variables, and programs that run their arguments. */
const LEADING_WORD =
  /^(?:if|then|elif|else|while|until|do|!|\w+=(?:"[^"]*"|'[^']*'|\S*)|sudo|env|time|timeout|nice|nohup|exec|command|xargs|eval|\S*\b(?:ba|z|da)?sh|-\S+|\d\S*)\s+["']?/;

/** Every command that a script may run. It errs towards too many, because quotes do not keep a text from being split. */
function commandsIn(script: string): string[] {
  return script
    .replaceAll('\\\n', ' ')
    .split(/(?<![<>])&(?!>)|[;|\n()`]|(?<!\S)[{}](?!\S)/)
    .flatMap((part) => {
      const commands = [part.trim()];
      let rest = part.trim();
      for (let word = LEADING_WORD.exec(rest); word; word = LEADING_WORD.exec(rest)) rest = rest.slice(word[0].length);
      return [...commands, rest, rest.replace(/["']$/, '')];
    })
    .filter(Boolean);
}

async function readPolicies(path: string, tier: number): Promise<Rule[]> {
  const files = [path, ...(await pathsIn(path))].filter((file) => file.endsWith('.toml'));
  const lists = await Promise.all(
    files.map(async (file) => parsePolicy(await readOrEmpty(file)).flatMap((entry) => rulesOf(entry, file, tier))),
  );
  return lists.flat();
}

async function pathsIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
}

/** Gemini CLI skips a policy file that is not valid TOML. */
function parsePolicy(text: string): unknown[] {
  try {
    return listAt(getStaticTOMLValue(parseTOML(text)), 'rule');
  } catch {
    return [];
  }
}

function rulesOf(entry: unknown, file: string, tier: number): Rule[] {
  const modes = listAt(entry, 'modes');
  // errand runs Gemini CLI in its default mode, and ACP counts as interactive.
  if ((modes.length > 0 && !modes.includes('default')) || at(entry, 'interactive') === false) return [];
  const decision = textAt(entry, 'decision');
  // errand cannot see a tool's annotations, nor whether a subagent calls it. The first may be true of any MCP tool.
  const byAnnotations = at(entry, 'toolAnnotations') !== undefined;
  if (at(entry, 'subagent') || (byAnnotations && decision === 'allow')) return [];
  const server = textAt(entry, 'mcpName') || (byAnnotations ? '*' : undefined);
  const rank = tier + (numberAt(entry, 'priority') ?? 0);
  return textsAt(entry, 'toolName').flatMap((tool) =>
    patternsOf(entry).map(({ pattern, written = tool }) => {
      return { tool, server, pattern, decision, rank, name: `the rule "${written}" (${basename(file)})` };
    }),
  );
}

function patternsOf(entry: unknown): { pattern?: string; written?: string }[] {
  const prefixes = textsAt(entry, 'commandPrefix');
  if (prefixes.length > 0) return prefixes.map((written) => ({ pattern: prefixPattern(written), written }));
  const regex = textAt(entry, 'commandRegex');
  if (regex) return [{ pattern: `\\x00"command":"(?:${regex})`, written: regex }];
  const pattern = textAt(entry, 'argsPattern') || undefined;
  return [{ pattern, written: pattern }];
}

function prefixPattern(prefix: string): string {
  const start = JSON.stringify(prefix).slice(0, -1);
  return `\\x00"command":${start.replace(/[[\]{}()*+?.\\^$|]/g, '\\$&')}(?:[\\s"]|\\\\["nt])`;
}

/** The ranks are those that Gemini CLI gives these settings. */
function rulesInSettings(settings: unknown): Rule[] {
  const rule = (key: string, decision: string, priority: number, match: Pick<Rule, 'tool' | 'pattern'>): Rule => {
    return { ...match, decision, rank: TIERS.user + priority, name: `the setting ${key}` };
  };
  const listed = (key: string, decision: string, priority: number) =>
    textsAt(settings, key).map((written) => {
      const [, name = written, prefix] = /^([\w-]+)\((.*)\)$/.exec(written) ?? [];
      const tool = name === 'ShellTool' ? SHELL : name;
      return rule(key, decision, priority, {
        tool,
        pattern: tool === SHELL && prefix ? prefixPattern(prefix) : undefined,
      });
    });
  const core = listed('tools.core', 'allow', 250);
  return [
    ...listed('tools.exclude', 'deny', 400),
    ...listed('tools.confirmationRequired', 'ask_user', 350),
    ...listed('tools.allowed', 'allow', 300),
    ...core,
    ...(core.length > 0 ? [rule('tools.core', 'deny', 240, { tool: '*' })] : []),
  ];
}
