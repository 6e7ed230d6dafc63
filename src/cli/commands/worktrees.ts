// The commands that act on a task's worktree: diff, merge and discard.

import type { Command } from 'commander';
import { spellOutControls } from '../../core/safe-text.ts';
import { oneLine, plural, shortId } from '../../core/text.ts';
import type { FileStat, WorktreeResult } from '../../core/views.ts';
import { withDelegation } from '../connect.ts';
import { EXIT } from '../exit.ts';
import { print, printJson, printNote, wantsJson } from '../output.ts';
import { painterFor, type Screen, type Style } from '../terminal.ts';

const ID_HELP = "a task with its subagents' work, or a batch: then each of its tasks";

const STATE_STYLES: Partial<Record<WorktreeResult['state'], Style>> = {
  merged: 'green',
  conflict: 'red',
  failed: 'red',
  skipped: 'yellow',
};

const PATCH_STYLES: [start: RegExp, style: Style][] = [
  [/^(diff |index |--- |\+\+\+ )/, 'bold'],
  [/^@@/, 'cyan'],
  [/^\+/, 'green'],
  [/^-/, 'red'],
];

export function addDiffCommand(program: Command): void {
  program
    .command('diff')
    .description('Show what a task changed in its worktree')
    .argument('<id>', ID_HELP)
    .option('--stat', 'show only the files and their line counts')
    .action(runDiff);
}

/** Prints only the patches on stdout, so that the output can be piped to `git apply`. */
async function runDiff(id: string, { stat }: { stat?: boolean }): Promise<void> {
  const results = await withDelegation((delegation) => delegation.diff(id, { stat }));
  if (stat) return print({ results }, statLines);
  if (wantsJson) return printJson({ results });
  for (const result of results) {
    if (results.length > 1 || result.lead_id || result.message || !result.diff) {
      printNote(`${nameOf(result)} ${result.state}${detailOf(result)}`);
    }
    for (const earlier of result.inherited ?? []) {
      const files = oneLine(earlier.stat.map(({ path }) => path).join(', '), 2000);
      printNote(`A merge of ${shortId(result.task_id)} also brings the work of ${shortId(earlier.task_id)}: ${files}`);
    }
    const { text, exact } = patchText(result.diff ?? '', process.stdout);
    process.stdout.write(text);
    if (!exact) printNote('Control characters in this diff are spelled out as \\uXXXX. --json has the exact text.');
  }
}

function statLines({ results }: { results: WorktreeResult[] }, screen: Screen): string[] {
  return results.flatMap((result) => {
    const { state, stat = [], inherited = [], message } = result;
    const heading =
      stat.length > 0 ? `: ${totalsOf(stat)}${message ? `. ${oneLine(message, 2000)}` : ''}` : detailOf(result);
    return [
      `${nameOf(result)} ${screen.paint(STATE_STYLES[state], state)}${heading}`,
      ...fileLines(stat, screen),
      ...inherited.flatMap((earlier) => [
        `  A merge also brings the work of ${shortId(earlier.task_id)}: ${totalsOf(earlier.stat)}`,
        ...fileLines(earlier.stat, screen),
      ]),
    ];
  });
}

function totalsOf(stat: FileStat[]): string {
  const sum = (side: 'added' | 'deleted') => stat.reduce((total, file) => total + (file[side] ?? 0), 0);
  return `${plural(stat.length, 'file')}, +${sum('added')} -${sum('deleted')}`;
}

function fileLines(stat: FileStat[], { paint }: Screen): string[] {
  return stat.map(({ path, change, from, added, deleted }) => {
    const counts =
      added === null
        ? 'binary'.padStart(13)
        : `${paint('green', `+${added}`.padStart(6))} ${paint('red', `-${deleted}`.padStart(6))}`;
    const name = from === undefined ? path : `${from} -> ${path}`;
    return `  ${change.padEnd(7)} ${counts}  ${oneLine(spellOutControls(name), 2000)}`;
  });
}

/**
 * Colours a diff for review. Control characters are spelled out and never dropped, because a character hidden in code
 * is what a reviewer most needs to see. CRLF line ends are harmless and stay, so that the patch still applies. `exact`
 * is false if any character was spelled out.
 */
export function patchText(diff: string, stream: { isTTY?: boolean }): { text: string; exact: boolean } {
  const paint = painterFor(stream);
  let exact = true;
  const text = diff.replace(/([^\n]*?)(\r?\n|$)/g, (_, line: string, end: string) => {
    const safe = spellOutControls(line);
    exact &&= safe === line;
    return paint(PATCH_STYLES.find(([start]) => start.test(line))?.[1], safe) + end;
  });
  return { text, exact };
}

export function addMergeCommand(program: Command): void {
  program
    .command('merge')
    .description("Apply a worktree's changes to your checkout, uncommitted")
    .argument('<id>', ID_HELP)
    .action(runMerge);
}

async function runMerge(id: string): Promise<void> {
  // Without a handler, a signal could end the process while the user's files are half replaced. Node runs a handler
  // only between two synchronous steps, and the files are replaced in one such step.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      printNote('Interrupted. Your files hold all of a merge or none of it, and the next errand command says which.');
      process.exit(EXIT.interrupted);
    });
  }
  await printResults(await withDelegation((delegation) => delegation.merge(id)));
}

export function addDiscardCommand(program: Command): void {
  program
    .command('discard')
    .description('Delete a worktree, with the work in it')
    .argument('<id>', 'a task, or a batch: then each of its tasks')
    .option('--subagents', "delete its subagents' worktrees too")
    .action(async (id: string, { subagents }: { subagents?: boolean }) =>
      printResults(await withDelegation((delegation) => delegation.discard(id, { subagents }))),
    );
}

function printResults(results: WorktreeResult[]): Promise<void> {
  if (results.some(({ state }) => state === 'conflict' || state === 'failed')) process.exitCode = EXIT.failed;
  return print({ results }, resultLines);
}

function resultLines({ results }: { results: WorktreeResult[] }, { paint }: Screen): string[] {
  return results.flatMap((result) => {
    const { state, branch, hunks, next } = result;
    const onto = state === 'merged' && branch !== undefined ? ` onto ${branch ?? 'a detached HEAD'}` : '';
    return [
      `${nameOf(result)} ${paint(STATE_STYLES[state], state)}${onto}${detailOf(result)}`,
      ...(hunks ? ['', ...hunks.trimEnd().split('\n'), ''] : []),
      ...(next ? [`${paint('dim', 'Next:')} ${next}`] : []),
    ];
  });
}

function nameOf({ task_id, lead_id }: WorktreeResult): string {
  return lead_id ? `${shortId(task_id)} (subagent of ${shortId(lead_id)})` : shortId(task_id);
}

function detailOf({ files, message }: WorktreeResult): string {
  const parts = [files.map((file) => oneLine(file, 400)).join(', '), oneLine(message ?? '', 2000)];
  return parts.some(Boolean) ? `: ${parts.filter(Boolean).join('. ')}` : '';
}
