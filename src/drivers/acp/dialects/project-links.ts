import { relative } from 'node:path';
import type { ProgramContext } from '../../../core/driver.ts';
import { isWithin } from '../../../core/paths.ts';
import { realPath } from '../../../processes/folders.ts';
import { projectFolders, untrustedReason } from '../../shared/folder-trust.ts';

/** Throws if one of these files of an untrusted folder leads out of the project, where it could be a key. */
export function requireInsideProject(context: ProgramContext, paths: string[]): void {
  const [top = context.folder] = projectFolders(context.folder);
  const link = paths.find((path) => !isWithin(realPath(top) ?? top, realPath(path) ?? path));
  if (!link) return;
  const problem = `${relative(context.folder, link)} is a link that leads out of the project`;
  throw new Error(`${context.agent.name} was not started, because ${problem}, and ${untrustedReason(context)}`);
}
