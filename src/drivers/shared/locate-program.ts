import { expandHome } from '../../config/home.ts';
import { ErrandError } from '../../core/errors.ts';
import type { Agent, AgentEntry, Environment } from '../../core/settings.ts';
import { findProgram } from '../../processes/programs.ts';

/** An agent program that errand has a preset for: the name of its executable, and the command that installs it. */
export interface KnownProgram {
  program: string;
  install: string;
}

/** A driver's `prepare` for a program that keeps its own conversations, and so can be steered and resumed. */
export function prepareProgram(
  entry: AgentEntry,
  where: { cwd: string; env: Environment },
  known?: KnownProgram,
): Agent {
  const command = locateCommand(entry, where, known);
  if (entry.api_key_env && !where.env[entry.api_key_env]) {
    throw new ErrandError(
      'agent_unavailable',
      `The agent "${entry.name}" needs its key in ${entry.api_key_env}, which is not set.`,
    );
  }
  return { ...entry, command, can: { steer: true, resume: true }, isProcess: true };
}

/**
 * Returns the agent's command with the program's absolute path, so that a task runs what was found when it was
 * submitted.
 */
export function locateCommand(
  entry: AgentEntry,
  where: { cwd: string; env: Environment },
  known?: KnownProgram,
): string[] {
  const [name, ...args] = entry.command ?? (known ? [known.program] : []);
  if (!name) {
    throw new ErrandError(
      'agent_unavailable',
      `The agent "${entry.name}" has no command. Add one to its settings, such as command: [./agent.sh].`,
    );
  }
  const program = findProgram(expandHome(name, where.env.HOME), where);
  if (program) return [program, ...args];

  const problem = name.includes('/') ? `is not an executable file (looked from ${where.cwd})` : 'is not on PATH';
  const remedy =
    known && !entry.command ? `Install it with: ${known.install}` : "Install it, or correct the agent's command.";
  throw new ErrandError('agent_unavailable', `The agent "${entry.name}" needs "${name}", which ${problem}. ${remedy}`);
}
