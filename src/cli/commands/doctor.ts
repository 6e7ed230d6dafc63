import type { Command } from 'commander';
import { currentFolder } from '../connect.ts';
import { EXIT } from '../exit-codes.ts';
import { trapInterrupts } from '../interrupts.ts';
import { print } from '../output.ts';
import { diagnosisLines } from '../views/diagnosis.ts';

export function addDoctor(program: Command): void {
  program.command('doctor').description('Show what works here, and how to mend the rest').action(doctor);
}

async function doctor(): Promise<void> {
  const interrupted = trapInterrupts();
  const { diagnose } = await import('../../compose/diagnose.ts');
  const diagnosis = await diagnose({ env: process.env, cwd: currentFolder() }, interrupted);
  if (interrupted.aborted) process.exitCode = EXIT.interrupted;
  else await print(diagnosis, diagnosisLines);
}
