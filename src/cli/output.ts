import { codeOf, refusalOf } from '../core/errors.ts';
import { safeJson, safeText, safeValue } from '../core/safe-text.ts';
import { EXIT } from './exit.ts';
import { openScreen, painterFor, type Screen } from './terminal.ts';

/** Read from the raw arguments, because those that do not parse are refused in JSON too. */
export const wantsJson = process.argv.find((arg) => arg === '--json' || arg === '--') === '--json';

/** Turns a value into lines. Its strings are already harmless to a terminal. */
export type View<Value> = (value: Value, screen: Screen) => string[];

/** Prints a command's result: as it is under `--json`, else through its view. */
export async function print<Value>(value: Value, view: View<Value>): Promise<void> {
  if (wantsJson) printJson(value);
  else writeLines(process.stdout, view(safeValue(value), await openScreen(process.stdout)));
}

export function printJson(value: unknown): void {
  process.stdout.write(`${safeJson(value)}\n`);
}

export function printRefusal(error: unknown): void {
  const refusal = refusalOf(error);
  if (wantsJson) printJson({ error: refusal });
  else process.stderr.write(`${painterFor(process.stderr)('red', 'errand:')} ${safeText(refusal.message)}\n`);
}

/** Progress and asides, which never mix with a command's result. */
export function printNote(text: string): void {
  process.stderr.write(`${painterFor(process.stderr)('dim', safeText(text))}\n`);
}

export function writeLines(stream: NodeJS.WriteStream, lines: string[]): void {
  if (lines.length > 0) stream.write(`${lines.join('\n')}\n`);
}

/** A reader that leaves, as in `errand logs ID | head`, ends the command quietly. Lost progress ends nothing. */
export function tolerateClosedStreams(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error) => {
    if (codeOf(error) === 'EPIPE') process.exit();
    printNote(`errand: cannot write to stdout: ${error.message}`);
    process.exit(EXIT.failed);
  });
}
