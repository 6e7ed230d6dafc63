// Answers `errand __complete SHELL …`, in the form that the shell's script expects.

import type { Command } from 'commander';
import type { Candidate, Place } from '../../compose/candidates.ts';
import { safeText, spellOutControls } from '../../core/safe-text.ts';
import { oneLine } from '../../core/text.ts';
import { quoteFor, splitLine } from './bash-words.ts';
import { complete } from './complete.ts';

const LONGEST_DESCRIPTION = 80;

export async function replyTo(program: Command, [shell, ...args]: string[], place: Place): Promise<string> {
  // bash splits words at `=` and `:` and leaves their quotes in, so its script passes the whole line instead.
  const [line = '', replaced = ''] = args;
  const words = shell === 'bash' ? splitLine(line).words.slice(1) : args;
  const { kind, flag, candidates } = await complete(program, words, place);
  const typable = candidates.filter(({ value }) => spellOutControls(value) === value && !/[\t\n]/.test(value));
  const withFlag = typable.map((candidate) => ({ ...candidate, value: flag + candidate.value }));

  let lines: string[];
  if (shell === 'bash') lines = bashLines(withFlag, line, replaced);
  else if (shell === 'zsh') lines = typable.map(zshLine);
  else lines = withFlag.map((candidate) => `${candidate.value}\t${descriptionOf(candidate)}`);
  return `${[kind, ...lines].join('\n')}\n`;
}

/** bash neither filters nor quotes candidates, and puts one in place of only `replaced`, the end of the last word. */
function bashLines(candidates: Candidate[], line: string, replaced: string): string[] {
  const typed = splitLine(line).words.at(-1) ?? '';
  const { words, openQuote } = splitLine(line.slice(0, line.length - replaced.length));
  const kept = words.at(-1) ?? '';
  return candidates
    .filter(({ value }) => value.startsWith(typed))
    .map(({ value }) => quoteFor(openQuote, value.slice(kept.length)));
}

/** `_describe` takes `value:description`, and removes one level of backslashes from both. */
function zshLine(candidate: Candidate): string {
  const parts = [candidate.value, descriptionOf(candidate)].filter(Boolean);
  return parts.map((part) => part.replace(/[\\:]/g, '\\$&')).join(':');
}

function descriptionOf({ description = '' }: Candidate): string {
  return oneLine(safeText(description), LONGEST_DESCRIPTION);
}
