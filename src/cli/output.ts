import { codeOf, describeError } from '../core/errors.ts';
import { safeJson, safeText, safeValue } from '../core/safe-text.ts';
import { EXIT } from './exit.ts';
import { openScreen, painterFor, type Screen } from './terminal.ts';

/**
 * Whether `--json` was given. This reads the raw arguments, because a command line that does not parse must be refused
 * in JSON too.
 */
export const wantsJson = process.argv.find((arg) => arg === '--json' || arg === '--') === '--json';

/**
 * Turns a command's result into lines for a person. `print` has already made the strings in `value` safe for a
 * terminal.
 */
export type View<Value> = (value: Value, screen: Screen) => string[];

/** Prints a command's result on stdout: as JSON under `--json`, and otherwise through `view`. */
export async function print<Value>(value: Value, view: View<Value>): Promise<void> {
  if (wantsJson) printJson(value);
  else writeLines(process.stdout, view(safeValue(value), await openScreen(process.stdout)));
}

export function printJson(value: unknown): void {
  process.stdout.write(`${safeJson(value)}\n`);
}

export function printRefusal(error: unknown): void {
  const refusal = describeError(error);
  if (wantsJson) printJson({ error: refusal });
  else process.stderr.write(`${painterFor(process.stderr)('red', 'errand:')} ${safeText(refusal.message)}\n`);
}

/** Prints a remark on stderr, so that it never mixes with the command's result on stdout. */
export function printNote(text: string): void {
  process.stderr.write(`${painterFor(process.stderr)('dim', safeText(text))}\n`);
}

export function writeLines(stream: NodeJS.WriteStream, lines: string[]): void {
  if (lines.length > 0) stream.write(`${lines.join('\n')}\n`);
}

/**
 * Ends the command quietly when the reader of stdout goes away, as in `errand logs ID | head`. A closed stderr is
 * ignored, because only progress and notes are lost.
 */
export function tolerateClosedStreams(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error) => {
    if (codeOf(error) === 'EPIPE') process.exit();
    printNote(`errand: cannot write to stdout: ${error.message}`);
    process.exit(EXIT.failed);
  });
}
