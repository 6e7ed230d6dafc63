import { dirname, resolve } from 'node:path';
import { looksSecret } from '../../core/secrets.ts';
import { namedMap } from './records.ts';
import { type InputPosition, listOf, type Reader, text, word } from './values.ts';

// Settings are stored with every task, so these readers refuse a secret, and never repeat it in their error.

const REFERENCE = /\$\{[^}]+\}/g;
const KNOWN_KEY =
  /\b(sk-[\w-]{16}|gh[pousr]_\w{20}|github_pat_|glpat-|xox[a-z]-|AKIA[A-Z\d]{16}|AIza[\w-]{30}|eyJ[\w-]{10,}\.)/;
/** Matches names such as AUTH_MODE and --token-file, whose values describe a secret but are not secret. */
const ABOUT_A_SECRET = /[_-](mode|type|method|provider|url|file|path|dir|env|name)$/i;
const HARMLESS_VALUE = /^(true|false|none|\d{0,7}|[~.]?\/[\w.-]+\/[\w./-]+)$/i;
// biome-ignore lint/suspicious/noTemplateCurlyInString: this is the form that the user should write
const USE_A_VARIABLE = 'Put it in an environment variable and write ${NAME} in its place.';

export const variableName: Reader<string> = (value, position) => {
  const name = word(value, position).replace(/^\$\{?(\w+)\}?$/, '$1');
  if (/^[a-z_]\w*$/i.test(name) && !KNOWN_KEY.test(name)) return name;
  return position.fail(
    `${position.name} must be the name of an environment variable, such as MY_API_KEY, not the key itself.`,
  );
};

/** The address of a server whose key is given in a separate setting. */
export const serverUrl: Reader<string> = (value, position) =>
  urlWithoutSecret(word(value, position), position, 'Leave it out; a model server gets its key through api_key_env.');

/** An address in which `${NAME}` is filled in later. */
export const urlTemplate: Reader<string> = (value, position) => {
  const url = word(value, position);
  return url.startsWith('${') ? url : urlWithoutSecret(url, position, USE_A_VARIABLE);
};

/** Environment variables or headers. */
export const variables: Reader<Record<string, string>> = (value, position) => {
  const values = namedMap(text, (name) => name)(value, position);
  for (const [name, each] of Object.entries(values)) {
    if (isLiteralSecret(name, each)) refuse(position.at(name), USE_A_VARIABLE);
  }
  return values;
};

/** A program's arguments. */
export const commandWords: Reader<string[]> = (value, position) => {
  const words = listOf(text)(value, position);
  for (const [index, each] of words.entries()) {
    const [, flag = '', given = words[index + 1] ?? ''] = /^--(?!no-)([\w-]+)(?:=(.*))?$/.exec(each) ?? [];
    const isKey = /^[^-\s]\S{7,}$/.test(given) && isLiteralSecret(flag, given);
    if (isKey || isLiteralSecret('', each)) refuse(position, 'Pass it in an environment variable instead.');
  }
  return words;
};

function urlWithoutSecret(url: string, position: InputPosition, advice: string): string {
  const parameters = [...new URLSearchParams(url.split('?')[1])];
  if (isLiteralSecret('', url) || parameters.some(([name, each]) => isLiteralSecret(name, each)))
    refuse(position, advice);
  const isWebAddress = /^https?:\/\//i.test(url) && URL.canParse(url.replace(REFERENCE, '1'));
  return isWebAddress ? url : position.expected('an address that starts with http:// or https://', url);
}

function isLiteralSecret(name: string, value: string): boolean {
  const literal = value.replace(REFERENCE, '');
  if (KNOWN_KEY.test(literal) || looksSecret('', literal)) return true;
  const isHarmless = literal !== value || HARMLESS_VALUE.test(value) || ABOUT_A_SECRET.test(name);
  return !isHarmless && (looksSecret(name) || /^(Bearer|Basic) \S+$/.test(value));
}

function refuse(position: InputPosition, advice: string): never {
  position.fail(`${position.name} seems to hold a secret, which would be stored with every task. ${advice}`);
}

/** A program with its arguments. A relative path to the program starts at the folder of the settings file. */
export const commandLine: Reader<string[]> = (value, position) => {
  const [program, ...args] = commandWords(typeof value === 'string' ? split(value, position) : value, position);
  if (!program) return position.expected('a program with its arguments', value);
  const { file } = position.origin;
  const isRelative = /^[^/~$].*\//.test(program);
  return [file && isRelative ? resolve(dirname(file.name), program) : program, ...args];
};

/** No shell runs the command, so a line that needs a shell is refused rather than misread. */
function split(line: string, position: InputPosition): string[] {
  if (!/["'\\|&;<>$*`]/.test(line)) return line.trim().split(/\s+/);
  return position.fail(`${position.name} is not run by a shell. Write it as a list, such as [sh, -c, "…"].`);
}
