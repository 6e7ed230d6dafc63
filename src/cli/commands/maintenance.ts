// The commands that look after errand on this machine: doctor and gc.

import type { Command } from 'commander';
import type { AgentFinding, Diagnosis, Finding } from '../../compose/diagnose.ts';
import { bytes, InputPosition } from '../../config/reading/values.ts';
import { plural } from '../../core/text.ts';
import { currentFolder, withDelegation } from '../connect.ts';
import { EXIT, trapInterrupts } from '../exit.ts';
import { toMilliseconds } from '../flags.ts';
import { print } from '../output.ts';
import { paragraph, type Screen, type Style } from '../terminal.ts';
import { joinFacts } from '../views/format.ts';

type DiagnosisRow = Omit<Finding, 'state'> & { state: Finding['state'] | 'absent' };

const MARKS: Record<DiagnosisRow['state'], [Style, string]> = {
  ok: ['green', '✓'],
  warning: ['yellow', '!'],
  problem: ['red', '✗'],
  absent: ['dim', '-'],
};
const NAME_WIDTH = 10;

export function addDoctorCommand(program: Command): void {
  program.command('doctor').description('Show what works here, and how to mend the rest').action(runDoctor);
}

async function runDoctor(): Promise<void> {
  const interrupted = trapInterrupts();
  const { diagnose } = await import('../../compose/diagnose.ts');
  const diagnosis = await diagnose({ env: process.env, cwd: currentFolder() }, interrupted);
  if (interrupted.aborted) process.exitCode = EXIT.interrupted;
  else await print(diagnosis, diagnosisLines);
}

function diagnosisLines({ ok, checks, agents }: Diagnosis, screen: Screen): string[] {
  return [
    ...checks.flatMap((check) => rowLines(check, screen)),
    '',
    screen.paint('bold', 'Agent programs'),
    ...agents.flatMap((agent) => rowLines(rowOf(agent), screen)),
    '',
    ok ? 'errand is ready.' : 'errand cannot work until what is marked ✗ is mended. `errand demo` needs no model.',
  ];
}

function rowOf({ name, path, version, can_start, problem }: AgentFinding): DiagnosisRow {
  if (path === null) return { name, state: 'absent', detail: problem ?? '' };
  const found = joinFacts(version ?? 'unknown version', path);
  if (can_start) return { name, state: 'ok', detail: joinFacts(found, 'starts') };
  return { name, state: 'problem', detail: `${found}\n${problem}` };
}

function rowLines({ name, state, detail }: DiagnosisRow, screen: Screen): string[] {
  const margin = ' '.repeat(NAME_WIDTH + 2);
  const [first = '', ...rest] = paragraph(detail, margin, screen);
  const style = state === 'absent' ? 'dim' : undefined;
  return [
    `${screen.paint(...MARKS[state])} ${name.padEnd(NAME_WIDTH)}${screen.paint(style, first.slice(margin.length))}`,
    ...rest.map((line) => screen.paint(style, line)),
  ];
}

export function addGcCommand(program: Command): void {
  program
    .command('gc')
    .description('Prune old records; never live, unfetched or unmerged ones')
    .option(
      '--max-age <duration>',
      'remove what is older than this, even if it is in the inbox',
      toMilliseconds('--max-age'),
    )
    .option('--max-size <size>', 'remove the oldest until the store is this small, such as 500MB', toBytes)
    .action(async (flags: { maxAge?: number; maxSize?: number }) => {
      const pruned: { tasks_removed: number; bytes: number; warning?: string } = await withDelegation((_, handle) =>
        handle.gc({ maxAgeMs: flags.maxAge, maxBytes: flags.maxSize }),
      );
      await print(pruned, ({ tasks_removed, bytes: size, warning }) => [
        `Removed ${plural(tasks_removed, 'task')}. The store now takes ${(size / 1024 ** 2).toFixed(1)} MB.`,
        ...(warning ? [warning] : []),
      ]);
    });
}

function toBytes(value: string): number {
  return bytes(value, new InputPosition({ code: 'invalid_input' }, ['--max-size']));
}
