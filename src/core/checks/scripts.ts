// Reads from a check's command which scripts it runs. It understands the plain shell that people write there, and finds
// nothing in what it does not understand.

/** `folder` is where the command runs. It starts at the task's folder, unless the command changed to an absolute path. */
export type ScriptCall = { folder: string } & ({ file: string } | { packageScript: string });

const TOKEN = /&&|\|\||[;|&()\n]|(?:\d?>&\d|\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;|&()'"\\])+/g;
const SEPARATOR = /^(&&|\|\||[;|&()\n])$/;
/** Words that come before the program that does the work. */
const PREFIX = /^(\w+=.*|-.*|\d+[smh]?|[{!]|if|then|do|env|exec|time|timeout|nice|npx|cross-env|xvfb-run|c8|nyc)$/s;
const ENVIRONMENT_RUNNER = /^(uv|poetry|pipenv|pdm|hatch)$/;
const INTERPRETER = /^((ba|z|da|k)?sh|source|\.|node|tsx|ts-node|bun|deno|python[\d.]*|ruby|perl|php)$/;
const PACKAGE_MANAGER = /^(npm|pnpm|yarn|bun)$/;
/** With these, an interpreter runs a module, inline code or test files, and no script. */
const NO_SCRIPT_OPTION = /^(-[mep]|--(eval|print|test|check)|test)$/;
const OPTION_WITH_VALUE = /^(-[rXWo]|--(require|import|loader))$/;
const FOLDER_OPTION = /^(-C|--(prefix|dir|cwd))$/;

export function scriptCallsOf(command: string, startFolder = '.'): ScriptCall[] {
  const calls: ScriptCall[] = [];
  const outerFolders: string[] = [];
  /** For each open bracket, whether it takes a program's output, as `$(` does. */
  const substitutions: boolean[] = [];
  let folder = startFolder;
  let words: string[] = [];
  for (const token of [...(command.trimEnd().match(TOKEN) ?? []), ')']) {
    if (!SEPARATOR.test(token)) {
      words.push(unquote(token));
      continue;
    }
    if (words[0] === 'cd' && words[1]) folder = enter(folder, words[1]);
    else if (!isSubject(words, token, substitutions.includes(true))) calls.push(...callsOfProgram(words, folder));
    if (token === '(') {
      outerFolders.push(folder);
      substitutions.push(/[$<]$/.test(words.at(-1) ?? ''));
    } else if (token === ')') {
      folder = outerFolders.pop() ?? folder;
      substitutions.pop();
    }
    words = [];
  }
  return calls;
}

/** A program that runs in the background, or whose output something else looks at, is what is being checked. */
function isSubject(words: string[], separator: string, isSubstituted: boolean): boolean {
  const writesFile = /(^| )1?> ?(?!\/dev\/null|&)\S/.test(words.join(' '));
  return isSubstituted || separator === '|' || separator === '&' || (writesFile && separator !== ')');
}

function callsOfProgram(words: string[], folder: string): ScriptCall[] {
  const [program, ...args] = words;
  if (program === undefined) return [];
  const name = program.slice(program.lastIndexOf('/') + 1);
  if (PREFIX.test(program)) return callsOfProgram(args, folder);
  if (ENVIRONMENT_RUNNER.test(name) && args[0] === 'run') return callsOfProgram(args.slice(1), folder);
  const calls = [
    ...(PACKAGE_MANAGER.test(name) ? callsOfPackageManager(args, folder) : []),
    ...(INTERPRETER.test(name) ? callsOfInterpreter(name, args, folder) : []),
  ];
  return program.includes('/') ? [{ folder, file: program }, ...calls] : calls;
}

function callsOfPackageManager(args: string[], folder: string): ScriptCall[] {
  const [word, ...rest] = args;
  if (word === undefined) return [];
  if (FOLDER_OPTION.test(word)) return callsOfPackageManager(rest.slice(1), enter(folder, rest[0] ?? '.'));
  if (/^(-.*|run|run-script)$/.test(word)) return callsOfPackageManager(rest, folder);
  const option = rest.findIndex((each) => FOLDER_OPTION.test(each));
  const where = option === -1 ? folder : enter(folder, rest[option + 1] ?? '.');
  return [{ folder: where, packageScript: word === 't' ? 'test' : word }];
}

function callsOfInterpreter(name: string, args: string[], folder: string): ScriptCall[] {
  const [word, ...rest] = args;
  const isShell = name.endsWith('sh');
  if (word === undefined) return [];
  if (isShell && /^-\w*c$/.test(word)) return scriptCallsOf(rest[0] ?? '', folder);
  if (!isShell && (word === '-c' || NO_SCRIPT_OPTION.test(word))) return [];
  if (word === '--run') return callsOfPackageManager(rest, folder);
  if (OPTION_WITH_VALUE.test(word)) return callsOfInterpreter(name, rest.slice(1), folder);
  if (word.startsWith('-') || word === 'run') return callsOfInterpreter(name, rest, folder);
  return [{ folder, file: word }];
}

function enter(folder: string, path: string): string {
  return path.startsWith('/') ? path : `${folder}/${path}`;
}

function unquote(word: string): string {
  return word.replace(/\\(.)|'([^']*)'|"((?:\\.|[^"\\])*)"/g, (_, escaped, single, double) => {
    return escaped ?? single ?? double.replace(/\\(["\\])/g, '$1');
  });
}
