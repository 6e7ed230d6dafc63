import { ErrandError } from '../../core/errors.ts';
import type { AgentEntry, Environment } from '../../core/settings.ts';
import { findProgram } from '../../processes/programs.ts';

/** A program that errand knows: how it is started, and how someone who lacks it gets it. */
export interface KnownProgram {
  command: string[];
  install: string;
}

/** The agent's command with an absolute program, so that a task runs what was found when it was submitted. */
export function locateCommand(
  entry: AgentEntry,
  where: { cwd: string; env: Environment },
  known?: KnownProgram,
): string[] {
  const [name, ...args] = entry.command ?? known?.command ?? [];
  if (!name) {
    throw new ErrandError(
      'agent_unavailable',
      `The agent "${entry.name}" has no command. Add one to its settings, such as command: [./agent.sh].`,
    );
  }
  const program = findProgram(name, where);
  if (program) return [program, ...args];

  const problem = name.includes('/') ? `is not an executable file (looked from ${where.cwd})` : 'is not on PATH';
  const remedy =
    known && !entry.command ? `Install it with: ${known.install}` : "Install it, or correct the agent's command.";
  throw new ErrandError('agent_unavailable', `The agent "${entry.name}" needs "${name}", which ${problem}. ${remedy}`);
}
