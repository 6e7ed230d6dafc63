// Finds the lines of a command's output that have the form of an error which a sandbox can cause.

export interface ErrorLine {
  kind: 'read_only' | 'busy' | 'not_permitted' | 'git' | 'nested_sandbox';
  line: string;
  /** The part of the line that a file would hold too, if the line was only printed from there. */
  core: string;
  /** What the error is about, as it was printed. */
  paths: string[];
}

type Patterns = [ErrorLine['kind'], RegExp][];

/** A command's own errors usually come after any log that it prints, so the last ones are kept. */
const MOST_LINES = 200;
const LONGEST_LINE = 2000;

/**
 * git's error when the sandbox stops a worktree task from writing the HEAD, index or branch of the user's checkout. The
 * sandbox protects those as single files, so the system's own error is often another one, or is not printed at all.
 */
const GIT_ERROR =
  /^(fatal|error): (.{0,200}: )?((unable to|could not) write (new[ _]index file|symref for HEAD|index)|couldn't set 'refs\/)/i;

const BUBBLEWRAP_ERRORS: Patterns = [
  ['git', GIT_ERROR],
  ['read_only', systemError('read-only file system')],
  ['busy', systemError('(device or resource busy|resource busy or locked)')],
];

const SEATBELT_ERRORS: Patterns = [
  [
    'nested_sandbox',
    /(sandbox_apply|sandbox initialization failed|initialize sandbox): .{0,4}operation not permitted/i,
  ],
  ['git', GIT_ERROR],
  ['not_permitted', systemError('operation not permitted')],
];

/** Hermes reports a command's result as a list, with the output after such a label. */
const MARKDOWN_LABEL = /^- \*\*\w+:\*\* /gm;
/** What `grep -n`, `cat -n` or `diff` put before a line, and what a runtime puts before an error's message. */
const ADDED_PREFIX = /^(\S+?[:-]\d+[:-]|\d+[:\t]|[^\s:]+:(?=\S)|[+<>-])?\s*(\w*Error: )?/;
const QUOTED = /(?<!\w)['"`‘]([^'"`‘’]+)['"’](?!\w)/g;

export function errorLines(output: string): ErrorLine[] {
  const patterns = process.platform === 'darwin' ? SEATBELT_ERRORS : BUBBLEWRAP_ERRORS;
  const found = new Map<string, ErrorLine>();
  for (const line of output.replace(MARKDOWN_LABEL, '').split('\n')) {
    if (line.length > LONGEST_LINE) continue;
    for (const [kind, pattern] of patterns) {
      const match = pattern.exec(line);
      if (!match) continue;
      const before = line.slice(0, match.index);
      const after = line.slice(match.index + match[0].length);
      const paths = kind === 'git' || kind === 'nested_sandbox' ? [] : pathsAround(before, after);
      found.set(line, { kind, line, core: coreOf(line, match, paths), paths });
      break;
    }
  }
  return [...found.values()].slice(-MOST_LINES);
}

/** Matches the system's words where shells, C, Node, Python, Go, Rust, Java and Ruby put them, and not in a sentence. */
function systemError(words: string): RegExp {
  const afterLabel = String.raw`(?<=: "?|\] | \()${words}(?=\s*$|[,:.] |[)"]|\.$| at )`;
  return new RegExp(String.raw`${afterLabel}|${words}(?= \(os error| @ )`, 'i');
}

/** Node, Python, Ruby and zsh put the path after the system's words. Other programs put it just before them. */
function pathsAround(before: string, after: string): string[] {
  const following = /^(?:: |, \w+ (?=')| @ \w+ - )(.+)/.exec(after)?.[1];
  // `grep` puts a file's name before a line, with a colon or with `-NUMBER-`.
  const preceding = before.replace(/(: | \()$/, '').split(/: ?|^[^\s/]\S*?-\d+-/);
  const text = (following ?? preceding.at(-1) ?? '').replace(/ \(Errno::\w+\)$/, '').trim();
  const quoted = [...text.matchAll(QUOTED)].flatMap(([, path]) => path ?? []);
  if (quoted.length > 0) return quoted;
  return text.split(/ (?:to|->) /).flatMap((part) => /(?<!\S)\/.*|\S+$/.exec(part)?.[0] ?? []);
}

/** With a path, the text from that to the system's words is exact enough, whatever has been put around it. */
function coreOf(line: string, words: RegExpExecArray, paths: string[]): string {
  const path = paths.find((each) => each.includes('/'));
  if (path === undefined) return line.trim().replace(ADDED_PREFIX, '');
  const start = line.lastIndexOf(path);
  return line.slice(Math.min(start, words.index), Math.max(start + path.length, words.index + words[0].length));
}
