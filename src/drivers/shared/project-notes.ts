// Reads the notes that a project keeps for coding agents, so that every agent gets them whichever name they have.

import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { expandHome } from '../../config/home.ts';
import { readTextFile } from '../../config/text-file.ts';
import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { isWithin } from '../../core/paths.ts';
import { looksSecret } from '../../core/secrets.ts';
import { clipMiddle } from '../../core/text.ts';
import { redactorFor } from '../../tools/secrets.ts';
import { type FolderTrust, folderTrust, projectFolders, untrustedReason } from './folder-trust.ts';

const SHARED_NAMES = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md', 'GEMINI.md', '.gemini/GEMINI.md'];
/** git usually ignores these, so a worktree lacks them, and they are read from the user's checkout. */
const PERSONAL_NAMES = ['AGENTS.override.md', 'AGENTS.local.md', 'CLAUDE.local.md', 'GEMINI.local.md'];
const RULES_FOLDER = '.claude/rules';

const MAX_CHARS = 32_000;
const MAX_FILES = 100;
const MAX_IMPORT_DEPTH = 5;
/** Each `@word` costs a look at the disk, so only this many in one file can be imports. */
const MAX_MENTIONS = 500;
const FILE_LIMIT = { bytes: 2 * 1024 * 1024, what: "a project's notes" };

/** Matches an `@path`. It also matches code, without a group, so that an `@` inside code is passed over. */
const IMPORT = /^ {0,3}(?:```[\s\S]*?^ {0,3}```|~~~[\s\S]*?^ {0,3}~~~)|`[^`\n]+`|(?<![^\s(*])@((?:\\ |[^\s`])+)/gm;
const MARKDOWN = /\.(md|mdx|mdc|markdown)$/i;
const OTHER_PROSE = /(\.(txt|rst|adoc)|^\.\w*rules|^README|^CONTRIBUTING)$/i;
const KEY_FILE = /(^|\/)(\.git\/|\.env|id_\w+$|\.(npmrc|netrc|pypirc)$)|\.(env|pem|p12|pfx|tfvars|tfstate)$/i;

export interface NotesFile {
  path: string;
  /** The folder that the notes are about. */
  folder: string;
  /** The path from that folder, such as `AGENTS.md` or `.claude/rules/tests.md`. */
  name: string;
}

/** What an agent program reads without errand's help. */
export interface OwnNotes {
  /** Picks, from all the notes files that the task's folders have, those that the program loads. */
  loads(files: NotesFile[]): NotesFile[];
  /** The program also loads what those files import. */
  followsImports: boolean;
}

/**
 * The project's notes as text for an agent's instructions, with the nearest last. A text that the program loads by
 * itself, or that is there under several names, is not repeated. Whatever is left out gets a warning. `moreNames` are
 * further names of notes, which only this program knows.
 */
export async function projectNotes(context: DriverContext, own?: OwnNotes, moreNames: string[] = []): Promise<string> {
  const folders = projectFolders(context.folder);
  const files = folders.flatMap((folder) => notesFilesIn(folder, moreNames));
  const trust = folderTrust(context);
  const reader = new NotesReader(context, trust, folders[0] ?? context.folder);

  for (const { path } of own?.loads(files) ?? []) await reader.markLoaded(path, own?.followsImports ?? false);
  for (const folder of folders) {
    const present = files.filter((file) => file.folder === folder);
    const original = resolve(trust.folder, relative(context.folder, folder));
    const inCheckout = (original === folder ? [] : notesFilesIn(original)).filter(
      ({ name }) => PERSONAL_NAMES.includes(name) && !present.some((file) => file.name === name),
    );
    for (const { path } of withoutOverridden([...present, ...inCheckout])) await reader.add(path);
  }
  return redactorFor(context).text(withinLimit(reader.notes, context));
}

/** The `loads` of a program that reads, in each folder, only the first of these names that is there. */
export function firstInEachFolder(names: string[]): OwnNotes['loads'] {
  return (files) =>
    files.filter(({ folder, name }) => {
      const first = names.find((each) => files.some((file) => file.folder === folder && file.name === each));
      return name === first;
    });
}

function notesFilesIn(folder: string, moreNames: string[] = []): NotesFile[] {
  return [...SHARED_NAMES, ...moreNames, ...rulesIn(folder), ...PERSONAL_NAMES]
    .map((name) => ({ path: join(folder, name), folder, name }))
    .filter(({ path }) => isFile(path));
}

/** Links to folders are not followed, because they could lead anywhere, or in a circle. */
function rulesIn(folder: string, name = RULES_FOLDER): string[] {
  if (!existsSync(join(folder, name))) return [];
  try {
    return readdirSync(join(folder, name), { withFileTypes: true })
      .flatMap((entry) => (entry.isDirectory() ? rulesIn(folder, `${name}/${entry.name}`) : `${name}/${entry.name}`))
      .filter((path) => path.endsWith('.md'))
      .sort();
  } catch {
    return [];
  }
}

function withoutOverridden(files: NotesFile[]): NotesFile[] {
  const isOverridden = files.some(({ name, path }) => name === 'AGENTS.override.md' && statSync(path).size > 0);
  return files.filter(({ name }) => !(isOverridden && name === 'AGENTS.md'));
}

interface Note {
  name: string;
  text: string;
}

/** Collects notes and what they import, each text once. */
class NotesReader {
  readonly notes: Note[] = [];
  readonly #context: DriverContext;
  readonly #trust: FolderTrust;
  /** The top of the task's checkout or worktree, and the top of the user's checkout. */
  readonly #tops: string[];
  /** The real paths of the files that have been dealt with, imports included. */
  readonly #visited = new Set<string>();
  /** The texts that the agent has, or will get, without their white space. */
  readonly #known = new Set<string>();

  constructor(context: DriverContext, trust: FolderTrust, top: string) {
    this.#context = context;
    this.#trust = trust;
    this.#tops = [top, trust.checkout ?? top].filter((path) => existsSync(path)).map((path) => realpathSync(path));
  }

  /** Records the text of a file that the program loads by itself. */
  async markLoaded(path: string, followsImports: boolean, depth = 0): Promise<void> {
    if (this.#refusal(realpathSync(path))) return;
    const text = await readTextFile(path, '/', FILE_LIMIT).catch(() => '');
    if (this.#known.has(withoutSpace(text))) return;
    this.#known.add(withoutSpace(text));
    if (!followsImports || depth === MAX_IMPORT_DEPTH) return;
    for (const imported of this.#parse(text, path).imports) await this.markLoaded(imported, true, depth + 1);
  }

  async add(path: string, depth = 0): Promise<void> {
    const real = realpathSync(path);
    if (this.#visited.has(real)) return;
    this.#visited.add(real);
    const name = relative(this.#context.folder, path);
    if (this.#visited.size > MAX_FILES) {
      if (this.#visited.size === MAX_FILES + 1)
        this.#warn(`${name} and later notes were left out: over ${MAX_FILES} files.`);
      return;
    }
    const refusal = depth > MAX_IMPORT_DEPTH ? `it is over ${MAX_IMPORT_DEPTH} imports deep.` : this.#refusal(real);
    if (refusal) return this.#warn(`${name} was left out of the project's notes, because ${refusal}`);

    const text = await readTextFile(real, '/', FILE_LIMIT).catch((error: unknown) => {
      this.#warn(`${name} was left out. ${messageOf(error)}`);
      return '';
    });
    const { shown, imports, hasOwnText } = this.#parse(text, path);
    if (hasOwnText && !this.#known.has(withoutSpace(text))) this.notes.push({ name, text: shown.trim() });
    this.#known.add(withoutSpace(text));
    for (const imported of imports) await this.add(imported, depth + 1);
  }

  /**
   * Finds the files that a text imports. In `shown` they are plain paths, because a program that finds an `@path` in
   * its prompt would read the file, even one that was refused here.
   */
  #parse(text: string, path: string): { shown: string; imports: string[]; hasOwnText: boolean } {
    const folder = dirname(realpathSync(path));
    const imports: string[] = [];
    let ownText = withoutSpace(text).length;
    let mentions = 0;
    const shown = text.replace(IMPORT, (match, written: string | undefined) => {
      if (written === undefined) return match;
      if (++mentions > MAX_MENTIONS) return written;
      // A path may be followed by an anchor, or by the punctuation of its sentence.
      const file = [written, written.replace(/(#.*|[.,;:!?)*]{1,9})$/, '')]
        .map((each) => resolve(folder, expandHome(each.replaceAll('\\ ', ' '), this.#context.env.HOME)))
        .find(isFile);
      if (!file) return match;
      imports.push(file);
      ownText -= withoutSpace(match).length;
      return written;
    });
    return { shown, imports, hasOwnText: ownText > 0 };
  }

  /** Why the model may not get a file. Without this, a link or an import could send it any file, such as a key. */
  #refusal(real: string): string | undefined {
    const top = this.#tops.find((each) => isWithin(each, real));
    const name = basename(real);
    if (top === undefined && (!MARKDOWN.test(name) || isWithin(this.#context.home, real))) {
      return `it leads to ${name}, which is outside the folder and is no Markdown file of yours.`;
    }
    if (top === undefined) return this.#unlessTrusted(`it leads to ${name}, which is outside the folder`);
    if (MARKDOWN.test(name)) return undefined;
    if (KEY_FILE.test(relative(top, real)) || looksSecret(name)) return `${name} may hold secrets.`;
    // A clone's notes could name a file of settings in which the user has since put a key.
    return OTHER_PROSE.test(name) ? undefined : this.#unlessTrusted(`${name} is not a document`);
  }

  #unlessTrusted(problem: string): string | undefined {
    return this.#trust.trusted ? undefined : `${problem}, and ${untrustedReason(this.#context)}`;
  }

  #warn(text: string): void {
    this.#context.emit({ type: 'warning', text });
  }
}

/** Short notes stay whole, and the long ones share what room is left. */
function withinLimit(notes: Note[], { emit }: DriverContext): string {
  let room = MAX_CHARS;
  let share = MAX_CHARS;
  for (const [index, { text }] of notes.toSorted((a, b) => a.text.length - b.text.length).entries()) {
    share = Math.floor(room / (notes.length - index));
    if (text.length > share) break;
    room -= text.length;
  }
  const sections = notes.map(({ name, text }) => {
    if (text.length > share) {
      emit({ type: 'warning', text: `${name} is over ${share} characters, so its middle was left out.` });
    }
    return `Follow ${name}:\n\n${clipMiddle(text, share)}`;
  });
  return sections.join('\n\n');
}

function withoutSpace(text: string): string {
  return text.normalize().replace(/\s+/g, '');
}

/** False for a named pipe too, whose reading would wait for ever. */
function isFile(path: string): boolean {
  try {
    // Most of the names are missing, and an error costs several times as much as the look.
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}
