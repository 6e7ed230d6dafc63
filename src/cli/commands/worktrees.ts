import type { Command } from 'commander';
import { oneLine, shortId } from '../../core/text.ts';
import type { WorktreeResult } from '../../core/views.ts';
import { withErrand } from '../connect.ts';
import { EXIT } from '../exit-codes.ts';
import { note, print, printJson, wantsJson } from '../output.ts';
import type { Style } from '../terminal/paint.ts';
import type { Screen } from '../terminal/screen.ts';
import { patchText } from '../views/patch.ts';

const ID = 'a task, or a batch: then each of its tasks';

const STYLES: Partial<Record<WorktreeResult['state'], Style>> = {
  merged: 'green',
  conflict: 'red',
  failed: 'red',
  skipped: 'yellow',
};

export function addDiff(program: Command): void {
  program.command('diff').description('Show what a task changed in its worktree').argument('<id>', ID).action(diff);
}

export function addMerge(program: Command): void {
  program
    .command('merge')
    .description("Apply a worktree's changes to your checkout, uncommitted")
    .argument('<id>', ID)
    .action(merge);
}

export function addDiscard(program: Command): void {
  program
    .command('discard')
    .description('Delete a worktree, with the work in it')
    .argument('<id>', ID)
    .action(async (id: string) => report(await withErrand((errand) => errand.discard(id))));
}

async function merge(id: string): Promise<void> {
  // A handler runs only between two steps, so the files are never left half replaced, as the signal alone would leave them.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      note('Interrupted. Your files hold all of a merge or none of it, and the next errand command says which.');
      process.exit(EXIT.interrupted);
    });
  }
  await report(await withErrand((errand) => errand.merge(id)));
}

function report(results: WorktreeResult[]): Promise<void> {
  if (results.some(({ state }) => state === 'conflict' || state === 'failed')) process.exitCode = EXIT.failed;
  return print({ results }, resultLines);
}

/** Only the patches go to stdout, so that it can be piped to `git apply`. */
async function diff(id: string): Promise<void> {
  const results = await withErrand((errand) => errand.diff(id));
  if (wantsJson) return printJson({ results });
  for (const result of results) {
    if (results.length > 1 || !result.diff) note(`${shortId(result.task_id)} ${result.state}${detailOf(result)}`);
    const { text, exact } = patchText(result.diff ?? '', process.stdout);
    process.stdout.write(text);
    if (!exact) note('Control characters in this diff are spelled out as \\uXXXX. --json has the exact text.');
  }
}

function resultLines({ results }: { results: WorktreeResult[] }, { paint }: Screen): string[] {
  return results.flatMap((result) => {
    const { task_id, state, branch, hunks, next } = result;
    const onto = state === 'merged' && branch !== undefined ? ` onto ${branch ?? 'a detached HEAD'}` : '';
    return [
      `${shortId(task_id)} ${paint(STYLES[state], state)}${onto}${detailOf(result)}`,
      ...(hunks ? ['', ...hunks.trimEnd().split('\n'), ''] : []),
      ...(next ? [`${paint('dim', 'Next:')} ${next}`] : []),
    ];
  });
}

function detailOf({ files, message }: WorktreeResult): string {
  const parts = [files.map((file) => oneLine(file, 400)).join(', '), oneLine(message ?? '', 2000)];
  return parts.some(Boolean) ? `: ${parts.filter(Boolean).join('. ')}` : '';
}
