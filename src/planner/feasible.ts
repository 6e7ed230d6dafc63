import { priceOf } from '../config/prices.ts';
import { allows } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { Agent, Settings } from '../core/settings.ts';
import type { Worker } from './agent/choose.ts';
import { firstOf } from './layers.ts';
import type { Scope } from './scope.ts';

/** Refuses a task whose sandbox or budget could not be enforced. */
export async function requireFeasible(
  task: { agent: Agent; settings: Settings; verify?: string },
  scope: Scope,
): Promise<void> {
  const { agent, settings, verify } = task;
  const problem =
    (settings.sandbox === 'required' && (await lackOfSandbox('sandbox is set to required', scope))) ||
    (verify !== undefined && (await unconfinedReading('its verify command', settings, scope))) ||
    (await obstacleTo(agent, settings, scope));
  if (problem) throw new ErrandError('unsupported', problem);
}

/** The fallbacks that could take this task over on the same terms. The others are left out with a warning. */
export async function usableFallbacks(
  fallbacks: Worker[],
  { settings }: { settings: Settings },
  scope: Scope,
): Promise<{ agents: Agent[]; warnings: string[] }> {
  const agents: Agent[] = [];
  const warnings: string[] = [];
  for (const { agent, entries } of fallbacks) {
    const most = firstOf(entries, 'access') ?? 'full';
    const problem = allows(most, settings.access)
      ? await obstacleTo(agent, settings, scope)
      : `It has ${most} access, and this task has ${settings.access}.`;
    if (problem) warnings.push(`The fallback ${agent.name} cannot take this task over. ${problem}`);
    else agents.push(agent);
  }
  return { agents, warnings };
}

async function obstacleTo(agent: Agent, settings: Settings, scope: Scope): Promise<string | undefined> {
  if (agent.remote) return undefined;
  const { max_tokens, max_cost_usd, prices } = settings;
  if (agent.opaque && (max_tokens ?? max_cost_usd) !== undefined) {
    const budget = max_tokens === undefined ? 'max_cost_usd' : 'max_tokens';
    return `${agent.name} reports no usage, so ${budget} could not be enforced. Bound it with ceiling instead.`;
  }
  if (max_cost_usd !== undefined && !agent.reportsCost && !(await priceOf(agent, agent.model, prices))) {
    return agent.model === undefined
      ? `max_cost_usd needs a known price, and ${agent.name} was given no model. Set model, or use max_tokens.`
      : `max_cost_usd needs a known price, and ${agent.model} has none. Add it under prices, or use max_tokens.`;
  }
  return agent.driver === 'command' ? unconfinedReading(`the program of ${agent.name}`, settings, scope) : undefined;
}

async function unconfinedReading(what: string, settings: Settings, scope: Scope): Promise<string | undefined> {
  if (settings.access !== 'read') return undefined;
  const need = `A read task needs a sandbox to keep ${what} from writing (access: write needs none)`;
  return settings.sandbox === 'off' ? `${need}, but sandbox is off.` : lackOfSandbox(need, scope);
}

async function lackOfSandbox(need: string, scope: Scope): Promise<string | undefined> {
  const { available, detail } = await scope.sandbox();
  return available ? undefined : `${need}, but this machine has no sandbox: ${detail}`;
}
