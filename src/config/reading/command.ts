import { dirname, resolve } from 'node:path';
import type { Place, Reader } from './place.ts';
import { commandWords } from './secrets.ts';

/** A program with its arguments. A relative path to the program counts from the file that names it. */
export const commandLine: Reader<string[]> = (value, place) => {
  const [program, ...args] = commandWords(typeof value === 'string' ? split(value, place) : value, place);
  if (!program) return place.expected('a program with its arguments', value);
  const { file } = place.origin;
  const isRelative = /^[^/~$].*\//.test(program);
  return [file && isRelative ? resolve(dirname(file.name), program) : program, ...args];
};

/** No shell runs the command, so a line that needs one is refused rather than misread. */
function split(line: string, place: Place): string[] {
  if (!/["'\\|&;<>$*`]/.test(line)) return line.trim().split(/\s+/);
  return place.fail(`${place.name} is not run by a shell. Write it as a list, such as [sh, -c, "…"].`);
}
