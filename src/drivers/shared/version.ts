import { setTimeout as delay } from 'node:timers/promises';
import type { DriverContext } from '../../core/driver.ts';
import { oneLine } from '../../core/text.ts';
import { AgentProcess } from './agent-process.ts';

const PATIENCE_MS = 10_000;
const UNKNOWN = 'unknown';

/** What the program says to `--version`. It is asked only after a failed start, which an upgrade often explains. */
export async function versionOf(context: DriverContext): Promise<string> {
  const command = [...(context.agent.command ?? []), '--version'];
  const program = await AgentProcess.start(context, { command, confine: true }).catch(() => undefined);
  if (!program) return UNKNOWN;
  let printed = '';
  program.child.stdout.on('data', (text: string) => {
    printed = (printed + text).slice(0, 1000);
  });
  program.child.stdin.end();
  const exit = await Promise.race([program.exited, delay(PATIENCE_MS, undefined, { ref: false })]);
  await program.close();
  return (exit?.code === 0 && oneLine(printed.trim().split('\n')[0] ?? '', 80)) || UNKNOWN;
}
