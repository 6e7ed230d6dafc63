// The form in which the file tools show lines to a model: `12|text`.

const NUMBER = /^(\d+)\|/;

export function withLineNumbers(lines: string[], first: number): string {
  return lines.map((line, index) => `${first + index}|${line}`).join('\n');
}

/** How many characters the number adds to its line. */
export function widthOfLineNumber(line: number): number {
  return String(line).length + 1;
}

/** Whether every line starts with the next number, as when a model has copied lines together with their numbers. */
export function hasLineNumbers(text: string): boolean {
  const numbers = text
    .trimEnd()
    .split('\n')
    .map((line) => Number(NUMBER.exec(line)?.[1]));
  return numbers.every((number, index) => number - index === numbers[0]);
}

/** Whether `part` is a passage of `text`, with the very numbers that its lines have there. */
export function isNumberedCopy(part: string, text: string): boolean {
  if (!hasLineNumbers(part) || withoutLineNumbers(part) === '') return false;
  return `\n${withLineNumbers(text.split(/\r?\n/), 1)}\n`.includes(`\n${part}`);
}

export function withoutLineNumbers(text: string): string {
  return text.replace(new RegExp(NUMBER, 'gm'), '');
}
