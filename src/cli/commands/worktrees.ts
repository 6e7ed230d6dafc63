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
    .action(async (id: string) => report(await withErrand((errand) => errand.merge(id))));
}

export function addDiscard(program: Command): void {
  program
    .command('discard')
    .description('Delete a worktree, with the work in it')
    .argument('<id>', ID)
    .action(async (id: string) => report(await withErrand((errand) => errand.discard(id))));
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
  return results.map(
    (result) => `${shortId(result.task_id)} ${paint(STYLES[result.state], result.state)}${detailOf(result)}`,
  );
}

function detailOf({ files, message }: WorktreeResult): string {
  const parts = [files.map((file) => oneLine(file, 400)).join(', '), oneLine(message ?? '', 2000)];
  return parts.some(Boolean) ? `: ${parts.filter(Boolean).join('. ')}` : '';
}
