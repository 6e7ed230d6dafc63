// Words a refusal for a model. A model that is told to install a program, or to set a key, tries to do just that. So
// it is told only of calls that would work, and each of those is tried first.

import { nearestNames, sameName } from '../../config/names.ts';
import { omit } from '../../config/objects.ts';
import { MAIN } from '../../config/projects.ts';
import { ErrandError } from '../../core/errors.ts';
import type { CallOptions } from '../../core/requests.ts';
import { oneLine } from '../../core/text.ts';
import { firstOf } from '../layers.ts';
import { cannotUse } from './catalog.ts';
import type { AgentSearch } from './search.ts';

const MOST_NAMES = 8;
const KEYS_TO_LEAVE_OUT = [['model'], ['agent'], ['agent', 'model']] as const;

type CanStart = (calls: CallOptions[]) => Promise<boolean>;

/** `start` rejects if a search finds no agent that can start. */
export async function refusalForModel(
  error: ErrandError,
  search: AgentSearch,
  start: (search: AgentSearch) => Promise<unknown>,
): Promise<ErrandError> {
  const { input, layers, planning } = search;
  const canStart: CanStart = (calls) =>
    start({ ...search, layers: { ...layers, calls } }).then(
      () => true,
      () => false,
    );
  const tellUser = (command: string) =>
    planning.parent ? '' : `, and tell the user that \`${command}\` shows the cause`;
  const message =
    input.kind === 'ask'
      ? `${problemWithFile(input.askedAgent, search) ?? 'That agent cannot start here.'} Go on without its answer${tellUser('errand ask')}.`
      : ((await adviceToCallAgain(search, canStart)) ??
        `No agent can start here. Do the work yourself${tellUser('errand doctor')}.`);
  return new ErrandError(error.code, message, { cause: error });
}

async function adviceToCallAgain(search: AgentSearch, canStart: CanStart): Promise<string | undefined> {
  const { layers, catalog } = search;
  const agent = firstOf(layers.calls, 'agent');
  const model = firstOf(layers.calls, 'model');
  const without = (keys: readonly (keyof CallOptions)[]) => layers.calls.map((call) => omit(call, keys));
  const [keys] = await filterAsync(KEYS_TO_LEAVE_OUT, (each) => canStart(without(each)));
  if (keys?.[0] === 'model') return `The model "${model}" is not available here. Call again without \`model\`.`;

  const plain = without(['agent', 'model']);
  const names = await filterAsync(catalog.names(), (name) => canStart([{ agent: name }, ...plain]));
  const choices = `one of: ${offeredNames(agent, names, search).join(', ')}`;
  const problem = problemWith(agent, search);
  if (!keys) return names.length > 0 ? `${problem} Call again with \`agent\` set to ${choices}.` : undefined;
  const leaveOut = keys.map((key) => `\`${key}\``).join(' and ');
  return `${problem} Call again without ${leaveOut}${names.length > 0 ? `, or with \`agent\` set to ${choices}` : ''}.`;
}

function problemWith(name: string | undefined, search: AgentSearch): string {
  if (name === undefined) return 'The default agent is not available here.';
  if (isKnown(name, search)) return problemWithFile(name, search) ?? `The agent "${name}" is not available here.`;
  return `There is no agent named "${oneLine(name, 60)}"${name.includes('/') ? ' (an address is for an ask)' : ''}.`;
}

function problemWithFile(name: string | undefined, { catalog }: AgentSearch): string | undefined {
  const file = name === undefined ? undefined : catalog.fileNamed(name);
  return file && 'problem' in file ? cannotUse(file) : undefined;
}

/** For a name that was mistyped, the nearest names if any is near. */
function offeredNames(wrong: string | undefined, names: string[], search: AgentSearch): string[] {
  const near = wrong === undefined || isKnown(wrong, search) ? [] : nearestNames(wrong, names);
  return near.length > 0 ? near : names.slice(0, MOST_NAMES);
}

function isKnown(name: string, { catalog }: AgentSearch): boolean {
  return catalog.fileNamed(name) !== undefined || [MAIN, ...catalog.names()].some((each) => sameName(each, name));
}

async function filterAsync<T>(items: readonly T[], keeps: (item: T) => Promise<boolean>): Promise<T[]> {
  const kept = await Promise.all(items.map(keeps));
  return items.filter((_, index) => kept[index]);
}
