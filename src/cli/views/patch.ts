import { painterFor, type Style } from '../terminal/paint.ts';
import { spellOutControls } from '../terminal/safe-text.ts';

const STYLES: [start: RegExp, style: Style][] = [
  [/^(diff |index |--- |\+\+\+ )/, 'bold'],
  [/^@@/, 'cyan'],
  [/^\+/, 'green'],
  [/^-/, 'red'],
];

/**
 * A diff for review. Control characters are spelled out, never dropped: one hidden in code is what a reviewer most
 * needs to see. CRLF line ends are harmless and stay, so that the patch still applies.
 */
export function patchText(diff: string, stream: { isTTY?: boolean }): { text: string; exact: boolean } {
  const paint = painterFor(stream);
  let exact = true;
  const text = diff.replace(/([^\n]*?)(\r?\n|$)/g, (_, line: string, end: string) => {
    const safe = spellOutControls(line);
    exact &&= safe === line;
    return paint(STYLES.find(([start]) => start.test(line))?.[1], safe) + end;
  });
  return { text, exact };
}
