import { createHash, randomUUID } from 'node:crypto';
import { existsSync, linkSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, ErrandError, messageOf } from '../../core/errors.ts';
import { isRecord, isTextTooDeep, TOO_DEEP } from '../../core/json.ts';
import { makeFolders } from '../../processes/folders.ts';
import { foldName } from '../names.ts';

/** A registered project. Each is a JSON file under `projects/` in errand's home, so fields may only ever be added. */
export interface Registration {
  name: string;
  /** The project's folder, as an absolute path without links. */
  folder: string;
  /** A digest of each sensitive key, as it was when the project was added. */
  trusted: Record<string, string>;
  /** The project's `accept_from` when it was added. If absent, every registered project may ask. */
  accept_from?: string[];
}

/** Reads all registered projects, sorted by name. */
export function readRegistry(home: string): Registration[] {
  const folder = join(home, 'projects');
  if (!existsSync(folder)) return [];
  return withStorage(folder, () => readdirSync(folder))
    .filter((file) => /^\w+\.json$/.test(file))
    .flatMap((file) => readRegistration(join(folder, file)) ?? [])
    .sort((first, second) => (foldName(first.name) < foldName(second.name) ? -1 : 1));
}

/** Stores a registration. If two processes claim one name for different folders, exactly one succeeds. */
export function writeRegistration(home: string, project: Registration): void {
  const path = pathOf(home, project);
  const draft = `${path}.${randomUUID()}`;
  withStorage(path, () => {
    makeFolders(join(home, 'projects'), 0o700);
    try {
      writeFileSync(draft, `${JSON.stringify(project, null, 2)}\n`, { mode: 0o600, flush: true });
      if (claim(draft, path)) return;
      requireReplaceable(readRegistration(path), project);
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  });
}

export function deleteRegistration(home: string, project: Registration): void {
  const path = pathOf(home, project);
  withStorage(path, () => rmSync(path, { force: true }));
}

export function digestOf(value: unknown): string {
  const sorted = (_: string, inner: unknown) =>
    isRecord(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner;
  return createHash('sha256').update(JSON.stringify(value, sorted)).digest('hex');
}

function pathOf(home: string, { name }: Registration): string {
  return join(home, 'projects', `${digestOf(foldName(name)).slice(0, 32)}.json`);
}

/** Puts the draft at `path` only if nothing is there. This uses a hard link, because a rename would overwrite. */
function claim(draft: string, path: string): boolean {
  try {
    linkSync(draft, path);
    return true;
  } catch (error) {
    if (existsSync(path) || codeOf(error) === 'EPERM') return false;
    throw error;
  }
}

function requireReplaceable(holder: Registration | undefined, { folder }: Registration): void {
  if (!holder || holder.folder === folder || !existsSync(holder.folder)) return;
  const advice = `Choose another with --name, or run \`errand project remove ${holder.name}\` first.`;
  throw new ErrandError('invalid_input', `The name ${holder.name} belongs to ${holder.folder}. ${advice}`);
}

function readRegistration(path: string): Registration | undefined {
  try {
    const text = readFileSync(path, 'utf8');
    if (isTextTooDeep(text)) throw new Error(`it is ${TOO_DEEP}`);
    const project = JSON.parse(text);
    if (typeof project.name === 'string' && typeof project.folder === 'string' && isRecord(project.trusted)) {
      return project;
    }
    throw new Error('a field is missing');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    const advice = 'Delete that file and add its project again.';
    throw new ErrandError('invalid_settings', `Cannot read the project record ${path}: ${messageOf(error)}. ${advice}`);
  }
}

function withStorage<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (error instanceof ErrandError) throw error;
    const cause = codeOf(error) ?? messageOf(error);
    throw new ErrandError('store_unavailable', `Cannot use ${path} (${cause}). Is errand's home writable?`);
  }
}
