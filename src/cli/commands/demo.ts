import type { Command } from 'commander';
import type { DelegationApi } from '../../core/delegation.ts';
import { refuseInsideTask, withDelegation } from '../connect.ts';
import { EXIT, trapInterrupts } from '../exit.ts';
import { print, wantsJson, writeLines } from '../output.ts';
import { withTitles } from '../print-outcomes.ts';
import { openScreen, paragraph } from '../terminal.ts';
import { type OutcomeReport, outcomeReport } from '../views/outcomes.ts';
import { openProgress, stopAndWait, waitWithProgress } from '../wait.ts';

const OPENING = `A lead agent hands three tasks to subagents, then asks another project a question. One subagent gets \
stuck on purpose. Only the model's choices are scripted: the files, commands and timeout are real, in a scratch \
repository that is removed afterwards.`;

const CLOSING = `To do real work, give errand an agent or a model:

  errand delegate --agent claude "Fix the failing test"    # or codex, gemini, opencode
  errand run --model ollama/qwen3 "Review src/ and fix what you find"
  errand doctor                                            # what works on this machine

anthropic/…, openai/…, google/… and openrouter/… models need that provider's key in the environment. From a clone, \
\`npm start -- ARGS\` is \`errand ARGS\`.`;

export function addDemoCommand(program: Command): void {
  program.command('demo').description('Take a tour that needs no key').action(runDemo);
}

async function runDemo(): Promise<void> {
  refuseInsideTask('run the demo');
  const interrupted = trapInterrupts();
  // Treat a closed terminal like Ctrl-C, so that the scratch folder is still removed.
  process.on('SIGHUP', () => process.emit('SIGTERM'));
  const [{ withDemoEnvironment }, { LEAD_GOAL, wentAsScripted }] = await Promise.all([
    import('../../demo/environment.ts'),
    import('../../demo/script.ts'),
  ]);

  await printParagraphs(process.stderr, `${OPENING}\n`);
  const report = await withDemoEnvironment(process.env.PATH, (environment) =>
    withDelegation((delegation) => runLeadTask(delegation, LEAD_GOAL, interrupted), environment),
  );
  if (interrupted.aborted) process.exitCode = EXIT.interrupted;
  else if (!wentAsScripted(report)) process.exitCode = EXIT.failed;
  // The report is printed only after the scratch folder is gone, because writing to a closed stdout ends the process.
  await print(report, outcomeReport);
  if (!interrupted.aborted) await printParagraphs(wantsJson ? process.stderr : process.stdout, `\n${CLOSING}`);
}

async function runLeadTask(delegation: DelegationApi, goal: string, interrupted: AbortSignal): Promise<OutcomeReport> {
  const progress = await openProgress();
  const ids = [(await delegation.run({ goal })).batch_id];
  await waitWithProgress(delegation, ids, { interrupted, progress });
  if (interrupted.aborted) await stopAndWait(delegation, ids);
  // The lead's outcome is shown last, because it sums up the others.
  const [lead, ...others] = (await delegation.list({ ids })).map(({ task_id }) => task_id);
  return withTitles(delegation, await delegation.show(lead ? [...others, lead] : ids));
}

async function printParagraphs(stream: NodeJS.WriteStream, text: string): Promise<void> {
  writeLines(stream, paragraph(text, '', await openScreen(stream)));
}
