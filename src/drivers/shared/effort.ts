import type { DriverContext } from '../../core/driver.ts';
import type { Effort } from '../../core/settings.ts';

/** The levels that agents and providers have, from the least thinking to the most. */
const LEVELS = ['minimal', 'low', 'medium', 'high', 'xhigh', 'max'];

/** Gemini 3 takes a level, and Gemini 2.5 a number of tokens. These are within the range of every 2.5 model. */
export const GEMINI_THINKING: Record<Effort, { level: string; budget: number }> = {
  low: { level: 'low', budget: 1024 },
  medium: { level: 'medium', budget: 8192 },
  high: { level: 'high', budget: 16_384 },
  max: { level: 'high', budget: 24_576 },
};

export function effortOf({ agent, spec }: Pick<DriverContext, 'agent' | 'spec'>): Effort | undefined {
  return agent.effort ?? spec.settings.effort;
}

export function withoutEffort(context: DriverContext): DriverContext {
  const { agent, spec } = context;
  const settings = { ...spec.settings, effort: undefined };
  return { ...context, agent: { ...agent, effort: undefined }, spec: { ...spec, settings } };
}

/** The offered level that is nearest to `effort`. Of two that are equally near, it is the higher. */
export function nearestLevel(effort: Effort, offered: string[]): string | undefined {
  const rank = (level: string) => LEVELS.indexOf(level.toLowerCase());
  const distance = (level: string) => Math.abs(rank(level) - rank(effort));
  return offered.filter((level) => rank(level) >= 0).sort((a, b) => distance(a) - distance(b) || rank(b) - rank(a))[0];
}

/** Does nothing for a task that has no `effort`. */
export function warnOfIgnoredEffort(context: Pick<DriverContext, 'agent' | 'spec' | 'emit'>, reason: string): void {
  const effort = effortOf(context);
  if (!effort) return;
  context.emit({ type: 'warning', text: `${context.agent.name} ran without effort: ${effort}, because ${reason}.` });
}
