// OpenCode's `permission` rules: those that errand adds for the task's access, and the user's own.

import type { DriverContext } from '../../../../core/driver.ts';
import { messageOf } from '../../../../core/errors.ts';
import { mayDelegate } from '../../../../core/task.ts';
import { listAt, textAt } from '../../../shared/fields.ts';
import type { UserRule } from '../dialect.ts';
import type { OpenCodeServer } from './server.ts';

/**
 * errand's rules name a permission by a wildcard. Under its plain name, a rule would replace all of the user's rules
 * for that permission. Like this it is added after them, and errand can tell the two apart.
 */
const OURS = { bash: 'bas?', edit: 'edi?', task: 'tas?', question: 'questio?', mcpTools: '?*_?*' };

/** What OpenCode asks about by default. Its list of rules starts with these, before any of the user's. */
const DEFAULT_ASKS = ['doom_loop *', 'external_directory *', 'read *.env', 'read *.env.*'];

interface Rule {
  permission: string;
  pattern: string;
  action: string;
}

export async function permissionsOf(context: DriverContext): Promise<Record<string, string>> {
  const { spec } = context;
  return {
    ...Object.fromEntries((await mustAskAbout(context)).map((name) => [OURS[name], 'ask'])),
    // The name of every MCP tool has an underscore in it.
    ...(spec.settings.access === 'read' && { [OURS.mcpTools]: 'ask' }),
    ...(!mayDelegate(spec) && { [OURS.task]: 'deny' }),
    [OURS.question]: 'deny',
  };
}

/** The permissions for which only errand's answers hold the task to its access, because there is no sandbox. */
async function mustAskAbout({ spec, processes }: DriverContext): Promise<('bash' | 'edit')[]> {
  const { access } = spec.settings;
  if (access === 'full') return [];
  if (await processes.canConfine()) return access === 'read' ? ['edit'] : [];
  return access === 'read' ? ['bash', 'edit'] : ['edit'];
}

/** Throws if the rules of one of OpenCode's agents, which outrank errand's, would let a `read` task change files. */
export async function requireAsksInForce(context: DriverContext, server: OpenCodeServer): Promise<void> {
  if (context.spec.settings.access !== 'read' || (await context.processes.canConfine())) return;
  const agents = await agentsOf(server);
  const subagents = mayDelegate(context.spec) ? agents.filter((agent) => textAt(agent, 'mode') !== 'primary') : [];
  for (const agent of [agents[0], ...subagents]) {
    const rules = rulesOf(agent);
    const allowing = rules
      .slice(rules.findLastIndex(isOurs) + 1)
      .find(({ permission, action }) => action === 'allow' && ['bash', 'edit'].some((one) => matches(one, permission)));
    if (!allowing) continue;
    throw new Error(
      `The agent "${context.agent.name}" cannot be held to read access without a sandbox, because its own settings ` +
        `allow "${allowing.permission}" for its agent "${textAt(agent, 'name')}". ` +
        'Run "errand doctor" to see how to get a sandbox, or give the task access: write.',
    );
  }
}

/** Finds the user's rule that does not allow a call, from the request as OpenCode has parsed it. */
export async function ruleAgainst(server: OpenCodeServer, callId: string): Promise<UserRule | undefined> {
  try {
    const pending = await server.list('/permission');
    const ofCall = pending.filter((request) => textAt(request, 'tool.callID') === callId);
    const requests = ofCall.length > 0 ? ofCall : pending;
    const found = await Promise.all(requests.map((request) => decidingRules(server, request)));
    const denies = found.flat().find(({ action }) => action === 'deny');
    const rule = denies ?? found.flat().find(({ action }) => action === 'ask');
    return rule && { name: `the rule ${rule.permission}: "${rule.pattern}"`, decision: denies ? 'deny' : 'ask' };
  } catch (error) {
    return { name: `rules that errand could not read (${messageOf(error)})`, decision: 'ask' };
  }
}

/** A request has several patterns, such as each command of a script. For each, the last rule that matches decides. */
async function decidingRules(server: OpenCodeServer, request: unknown): Promise<Rule[]> {
  const [agents, session] = await Promise.all([
    agentsOf(server),
    server.request(`/session/${textAt(request, 'sessionID')}`),
  ]);
  // The default agent is the first in the list.
  const all = rulesOf(agents.find((agent) => textAt(agent, 'name') === textAt(session, 'agent')) ?? agents[0]);
  const defaults = DEFAULT_ASKS.map((key) => all.find(({ permission, pattern }) => `${permission} ${pattern}` === key));
  const rules = all.filter((rule) => !isOurs(rule) && !defaults.includes(rule));
  const permission = textAt(request, 'permission');
  return listAt(request, 'patterns').flatMap(
    (text) => rules.findLast((rule) => matches(permission, rule.permission) && matches(`${text}`, rule.pattern)) ?? [],
  );
}

async function agentsOf(server: OpenCodeServer): Promise<unknown[]> {
  const agents = await server.list('/agent');
  if (rulesOf(agents[0]).length === 0) throw new Error('its server lists no rules');
  return agents;
}

function rulesOf(agent: unknown): Rule[] {
  return listAt(agent, 'permission').map((rule) => ({
    permission: textAt(rule, 'permission'),
    pattern: textAt(rule, 'pattern'),
    action: textAt(rule, 'action'),
  }));
}

function isOurs({ permission }: Rule): boolean {
  return Object.values(OURS).includes(permission);
}

/** OpenCode's wildcards. A pattern that ends in a space and a `*` also matches the command with no arguments. */
function matches(text: string, pattern: string): boolean {
  const source = pattern
    .replaceAll('\\', '/')
    .replace(/[.+^${}()|[\]]/g, '\\$&')
    .replaceAll('*', '.*')
    .replaceAll('?', '.')
    .replace(/ \.\*$/, '( .*)?');
  return new RegExp(`^${source}$`, 's').test(text.replaceAll('\\', '/'));
}
