import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/errors.ts';
import { type Image, imagesFolder } from '../../core/images.ts';
import type { Json } from '../../core/json.ts';
import type { TaskSpec } from '../../core/task.ts';
import { listAt } from './fields.ts';

/** A picture as agents and models take it. */
export interface EncodedImage {
  mediaType: string;
  base64: string;
}

export function encodeImage({ name, mediaType, digest }: Image, home: string): EncodedImage {
  try {
    return { mediaType, base64: readFileSync(join(imagesFolder(home), digest), 'base64') };
  } catch (error) {
    throw new Error(`errand's copy of the image ${name} cannot be read: ${messageOf(error)}`);
  }
}

export function dataUrlOf({ mediaType, base64 }: EncodedImage): string {
  return `data:${mediaType};base64,${base64}`;
}

/** Whether the task has pictures, or continues a program's conversation that has some. */
export function hasImages({ spec, session }: { spec: TaskSpec; session?: Json }): boolean {
  return spec.images !== undefined || listAt(session, 'seen').length > 0;
}

/** Keeps a task with images from starting on an agent that would not see them. */
export function cannotSeeImages(agentName: string, reason: string): Error {
  return new Error(`${agentName} cannot see the task's images, because ${reason}`);
}
