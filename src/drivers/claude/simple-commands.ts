// Splits a shell command into the parts that Claude Code holds against its rules. Claude Code itself names the rule for
// whatever it cannot split, such as `$(…)`, so only lists, pipes, loops and variables with plain values matter here.

const TOKEN = new RegExp(
  [
    /(?<comment>#[^\n]*)/,
    /(?<redirection>\d*(?:<<<|<<-?|&>>?|[<>]&|>[>|]?|<))/,
    /(?<separator>[;&|()\n])/,
    /(?<word>(?:[^\s;&|()<>'"\\]+|'[^']*'|"(?:[^"\\]|\\[\s\S])*"|\\[^\n])+)/,
    /\\\n|[^\S\n]+|[\s\S]/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'y',
);
const QUOTED = /'([^']*)'|"((?:[^"\\]|\\[\s\S])*)"|\\(.)/g;
const ASSIGNMENT = /^(\w+)=(.*)$/s;
const VARIABLE = /\$\{?(\w+)\}?/g;
const KEYWORDS = new Set(['!', '{', 'if', 'then', 'elif', 'else', 'while', 'until', 'do']);
/** These run the command that follows their own options. */
const WRAPPERS = new Set(
  'builtin command doas env exec flock ionice nice noglob nohup setsid stdbuf sudo time timeout watch xargs'.split(' '),
);
/** A wrapper's command is looked for among this many words. */
const WRAPPER_WORDS = 16;

/** Each part is given with and without its quotes, and without redirections, assignments and wrappers. */
export function simpleCommands(script: string): string[] {
  const variables = new Map<string, string>();
  return wordLists(script).flatMap((written) => {
    const words = written.map((word) => unquote(word).replace(VARIABLE, (text, name) => variables.get(name) ?? text));
    for (const [, name = '', value = ''] of words.map((word) => ASSIGNMENT.exec(word) ?? [])) {
      if (name && !value.includes('$')) variables.set(name, value.slice(0, 1000));
    }
    return startsIn(words).flatMap((start) => [words, written].map((list) => list.slice(start).join(' ')));
  });
}

/** The places at which a command may start. Wrappers differ in their options, so every word after one is tried. */
function startsIn(words: string[]): number[] {
  const first = words.findIndex((word) => !KEYWORDS.has(word) && !ASSIGNMENT.test(word));
  if (first < 0) return [];
  const count = WRAPPERS.has(words[first] ?? '') ? Math.min(WRAPPER_WORDS, words.length - first) : 1;
  return [0, ...Array.from({ length: count }, (_, index) => first + index)];
}

function wordLists(script: string): string[][] {
  const lists: string[][] = [[]];
  const hereDocumentEnds: string[] = [];
  let redirection = '';
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(script); token; token = TOKEN.exec(script)) {
    const { word, separator, redirection: operator } = token.groups ?? {};
    if (word && /<<-?$/.test(redirection) && !redirection.endsWith('<<<')) hereDocumentEnds.push(unquote(word));
    if (word && !redirection) lists.at(-1)?.push(word);
    if (separator) lists.push([]);
    if (word || separator || operator) redirection = operator ?? '';
    if (separator !== '\n') continue;
    for (const end of hereDocumentEnds.splice(0)) TOKEN.lastIndex = afterLine(script, end, TOKEN.lastIndex);
  }
  return lists;
}

/** The position after the next line that holds only `text`. With no such line, nothing is skipped. */
function afterLine(script: string, text: string, from: number): number {
  let position = from;
  for (const line of script.slice(from).split('\n')) {
    position += line.length + 1;
    if (line.trimStart() === text) return Math.min(position, script.length);
  }
  return from;
}

function unquote(word: string): string {
  return word.replace(QUOTED, (_, single, double, escaped) => single ?? double ?? escaped);
}
