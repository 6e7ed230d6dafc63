// Reads the pictures that a caller names, within that caller's rights, and copies them into errand's home.

import { createHash } from 'node:crypto';
import { basename, join, resolve } from 'node:path';
import { imageMeta } from 'image-meta';
import { expandHome } from '../config/home.ts';
import { requireWithin, type SizeLimit } from '../config/limits.ts';
import { cannotRead } from '../config/text-file.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import { type Image, imagesFolder } from '../core/images.ts';
import { makeFolders } from '../processes/folders.ts';
import { AccessDeniedError } from '../tools/denial.ts';
import { requireRegularFile, withOpenFile } from '../tools/files/disk.ts';
import { PathGuard } from '../tools/files/guard.ts';
import { writeWhole } from '../workspace/files.ts';
import type { PlanningContext } from './context.ts';
import { heldAccess } from './rights.ts';

/** With more, a request to the model would pass what providers accept. */
const TASK_IMAGES: SizeLimit = { bytes: 20 * 1024 * 1024, what: "a task's images together" };
const MOST_IMAGES = 20;

/** A file that lacks its format's `end` was cut short. Some agents would drop such a picture without a word. */
const FORMATS: Record<string, { mediaType: string; end?: Buffer }> = {
  png: { mediaType: 'image/png', end: Buffer.from('IEND') },
  jpg: { mediaType: 'image/jpeg', end: Buffer.of(0xff, 0xd9) },
  gif: { mediaType: 'image/gif' },
  webp: { mediaType: 'image/webp' },
};

export async function copyImages(paths: string[], planning: PlanningContext): Promise<Image[]> {
  if (paths.length > MOST_IMAGES) {
    throw new ErrandError('limit_exceeded', `${paths.length} images are over the limit of ${MOST_IMAGES} for a task.`);
  }
  const guard = guardOfCaller(planning);
  const folder = imagesFolder(planning.home);
  const images: Image[] = [];
  let total = 0;
  for (const written of paths) {
    const path = resolve(planning.own.folder, expandHome(written, planning.env.HOME));
    const bytes = await readImage(path, guard, total);
    const mediaType = mediaTypeOf(bytes, path);
    const digest = createHash('sha256').update(bytes).digest('hex');
    total += bytes.length;
    makeFolders(folder, 0o700);
    // An existing copy is written again, because pruning spares a new file until its task has been stored.
    await writeWhole(join(folder, digest), bytes, { durable: true, mode: 0o600 });
    images.push({ id: newId(), name: basename(path), mediaType, digest });
  }
  return images;
}

/** errand reads the file on an agent's behalf, so it is held to the rules of that agent's own file tools. */
function guardOfCaller(planning: PlanningContext): PathGuard {
  const { caller, parent, isAgent, own, home, env } = planning;
  const access = isAgent ? (heldAccess(planning) ?? 'write') : 'full';
  const folder = parent?.cwd ?? own.folder;
  const taskId = caller.task?.id ?? 'no-task';
  return new PathGuard({ taskId, folder, home, env, spec: { cwd: folder, settings: { access } } });
}

async function readImage(path: string, guard: PathGuard, bytesSoFar: number): Promise<Buffer> {
  try {
    return await withOpenFile(await guard.readable(path), async (file) => {
      const stats = await file.stat();
      requireRegularFile(stats, 'it');
      requireWithin(TASK_IMAGES, bytesSoFar + stats.size, bytesSoFar ? `With ${path}, this` : path);
      return file.readFile();
    });
  } catch (error) {
    if (error instanceof AccessDeniedError) throw new ErrandError('access_denied', error.message);
    throw cannotRead(`the image ${path}`, error);
  }
}

function mediaTypeOf(bytes: Buffer, path: string): string {
  const format = formatOf(bytes);
  const { mediaType, end } = FORMATS[format ?? ''] ?? {};
  if (end && !bytes.includes(end)) throw new ErrandError('invalid_input', `The image ${path} is incomplete.`);
  if (mediaType) return mediaType;
  const problem = format ? `is in the format ${format.toUpperCase()}` : 'is not an image, or is damaged';
  throw new ErrandError('invalid_input', `${path} ${problem}. An image must be a PNG, JPEG, GIF or WebP file.`);
}

function formatOf(bytes: Buffer): string | undefined {
  try {
    return imageMeta(bytes).type;
  } catch {
    return undefined;
  }
}
