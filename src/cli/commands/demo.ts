import type { Command } from 'commander';
import { refuseInsideTask, withDelegation } from '../connect.ts';
import { EXIT, trapInterrupts } from '../exit.ts';
import { printJson, printNote, wantsJson, writeLines } from '../output.ts';
import { openScreen, paragraph } from '../terminal.ts';

const OPENING = `From a night's tasks to one checked branch. Only the model's choices are scripted: the files, checks \
and commits are real, in a scratch repository that is removed afterwards.`;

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
  const interrupted = AbortSignal.any([trapInterrupts(), trapClosedOutput()]);
  const [{ withDemoEnvironment }, { runTour }] = await Promise.all([
    import('../../demo/environment.ts'),
    import('../demo-tour.ts'),
  ]);

  await printParagraphs(process.stderr, OPENING);
  const { report, succeeded } = await withDemoEnvironment(process.env.PATH, (environment) =>
    withDelegation((delegation) => runTour({ delegation, environment, interrupted }), environment),
  );
  if (wantsJson) printJson(report);
  if (interrupted.aborted) {
    process.exitCode = EXIT.interrupted;
    return printNote('The demo was stopped, and its scratch folder is removed.');
  }
  if (!succeeded) process.exitCode = EXIT.failed;
  await printParagraphs(wantsJson ? process.stderr : process.stdout, `\n${CLOSING}`);
}

/** A closed terminal or pipe would end the process at once. It aborts this signal instead, so the demo cleans up. */
function trapClosedOutput(): AbortSignal {
  const closed = new AbortController();
  process.on('SIGHUP', () => closed.abort());
  process.stdout.removeAllListeners('error').on('error', () => closed.abort());
  return closed.signal;
}

async function printParagraphs(stream: NodeJS.WriteStream, text: string): Promise<void> {
  writeLines(stream, paragraph(text, '', await openScreen(stream)));
}
