import type { AttachCommand } from '../../core/attach.ts';
import type { InterfaceLaunch } from '../../core/driver.ts';
import type { Environment } from '../../core/settings.ts';
import { shellWord } from '../../core/text.ts';
import { type AttachServices, takeOver } from './take-over.ts';

/** Makes a conversation's folder ready, notes its files, and gives the command that opens it. Nothing stays locked. */
export async function attachCommand(services: AttachServices, id: string): Promise<AttachCommand> {
  const taken = await takeOver(services, id);
  await taken.release({ isPrinted: true });
  const { command, withheld } = shellCommandOf(taken.launch, services.env);
  const lack = `The command leaves out ${withheld.join(', ')}, which may hold a key. errand attach itself passes it on.`;
  return {
    task_id: taken.taskId,
    command,
    cwd: taken.cwd,
    warnings: [...taken.warnings, ...(withheld.length > 0 ? [lack] : [])],
  };
}

/** A key is written as the variable that holds it. A secret that no variable holds is withheld. */
function shellCommandOf({ command, env: changes, secrets }: InterfaceLaunch, env: Environment) {
  const unset: string[] = [];
  const assignments: string[] = [];
  const withheld: string[] = [];
  for (const [name, value] of Object.entries(changes)) {
    if (value === env[name]) continue;
    if (value === undefined) {
      unset.push('-u', shellWord(name));
    } else if (!secrets.includes(name)) {
      assignments.push(`${shellWord(name)}=${shellWord(value)}`);
    } else {
      const source = Object.keys(env).find((each) => env[each] === value && /^[A-Za-z_]\w*$/.test(each));
      if (source) assignments.push(`${shellWord(name)}="$${source}"`);
      else withheld.push(name);
    }
  }
  const prefix = unset.length + assignments.length > 0 ? ['env', ...unset, ...assignments] : [];
  return { command: [...prefix, ...command.map(shellWord)].join(' '), withheld };
}
