import type { Command } from 'commander';
import { isLeftOut, LAND_STATES, type LandOutcome, type LandProgress, type LandResult } from '../../core/landing.ts';
import { oneLine, plural, shortId } from '../../core/text.ts';
import { withDelegation } from '../connect.ts';
import { EXIT, trapInterrupts } from '../exit.ts';
import { print, printNote, wantsJson } from '../output.ts';
import { isTerminal, openScreen, paragraph, type Screen, type Style } from '../terminal.ts';
import { joinFacts } from '../views/format.ts';

interface LandFlags {
  branch?: string;
  onto?: string;
  verify?: string;
  resolve?: boolean;
  dryRun?: boolean;
}

const LOOK: Record<LandResult['state'], [style: Style, mark: string]> = {
  landed: ['green', '✓'],
  conflict: ['red', '✗'],
  check_failed: ['red', '✗'],
  unchanged: ['dim', '='],
  skipped: ['yellow', '○'],
  failed: ['red', '✗'],
};

/** A check says last what failed. `--json` has more of its output. */
const OUTPUT_LINES = 30;

export function addLandCommand(program: Command): void {
  program
    .command('land')
    .description('Put completed work on a branch as commits, checking after each piece')
    .argument('<ids...>', 'tasks or batches, in the order in which they are to land')
    .option('--branch <name>', 'the branch to make or extend (default: errand/land-SHORT_ID)')
    .option('--onto <ref>', 'where a new branch starts (default: HEAD)')
    .option('--verify <command>', "run this after each piece, instead of the pieces' own checks")
    .option('--resolve', 'send a piece that cannot land back to its agent, and try it once more')
    .option('--dry-run', 'merge and check, but make no branch')
    .action(runLand);
}

async function runLand(ids: string[], { branch, onto, verify, resolve, dryRun }: LandFlags): Promise<void> {
  const signal = trapInterrupts();
  // Load what printing the outcome will need, because an upgrade may replace errand's files meanwhile.
  await openScreen(process.stdout);
  const onProgress = wantsJson && !isTerminal(process.stderr) ? undefined : printProgress;
  const request = { ids, branch, onto, verify, resolve, dry_run: dryRun };
  try {
    const outcome = await withDelegation((delegation) => delegation.land(request, { signal, onProgress }));
    if (outcome.results.some(isLeftOut)) process.exitCode = EXIT.failed;
    await print(outcome, (value, screen) => landingLines(value, screen, dryRun));
  } catch (error) {
    if (!signal.aborted) throw error;
    process.exitCode = EXIT.interrupted;
    printNote(
      'Interrupted. What has landed stays, and so does an agent that is resolving. The same command goes on from here.',
    );
  }
}

function printProgress({ position, total, task_id, step }: LandProgress): void {
  printNote(`[${position}/${total}] ${shortId(task_id)} ${step}`);
}

export function landingLines({ branch, results, next }: LandOutcome, screen: Screen, isDryRun = false): string[] {
  const { paint } = screen;
  const wordFor = (state: LandResult['state']) => (isDryRun && state === 'landed' ? 'would land' : state);
  const counts = LAND_STATES.flatMap((state) => {
    const count = results.filter((result) => result.state === state).length;
    return count > 0 ? `${count} ${wordFor(state)}` : [];
  });
  return [
    ...results.flatMap((result) => resultLines(result, wordFor(result.state), screen)),
    '',
    `${paint('bold', branch)}: ${counts.join(', ')}${isDryRun ? '. This was a dry run.' : ''}`,
    ...(next.length > 0 ? [paint('dim', 'Nothing was pushed. To review, push or merge the branch:')] : []),
    ...next.map((command) => `  ${command}`),
  ];
}

function resultLines(result: LandResult, word: string, screen: Screen): string[] {
  const { task_id, title, state, commits, files, message, hunks, output, next } = result;
  const { paint } = screen;
  const [style, mark] = LOOK[state];
  const facts = joinFacts(commits.length > 0 && plural(commits.length, 'commit'), oneLine(files.join(', '), 200));
  const quoted = hunks?.trimEnd().split('\n') ?? output?.trimEnd().split('\n').slice(-OUTPUT_LINES) ?? [];
  return [
    `${paint(style, `${mark} ${shortId(task_id)} ${word}`)}: ${title}${facts && paint('dim', ` · ${facts}`)}`,
    ...paragraph(message, '  ', screen),
    ...quoted.map((line) => `    ${line}`.trimEnd()),
    ...(next ? [`  ${paint('dim', 'Next:')} ${next}`] : []),
  ];
}
