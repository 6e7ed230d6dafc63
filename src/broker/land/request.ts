import { allows } from '../../core/access.ts';
import { ErrandError } from '../../core/errors.ts';
import type { LandRequest } from '../../core/landing.ts';
import type { Caller } from '../../core/task.ts';
import { shellWord, shortId } from '../../core/text.ts';
import { requireDigests } from '../worktrees.ts';

const TEXTS = ['branch', 'onto', 'verify'] as const;
const SWITCHES = ['resolve', 'dry_run'] as const;
const FIELDS: string[] = ['ids', ...TEXTS, ...SWITCHES, 'digests'];

/** The request comes from a program or an agent, so it may be anything. A misspelt `dry_run` must not land for real. */
export function checkRequest(request: LandRequest, caller: Caller): void {
  const invalid = (problem: string) => new ErrandError('invalid_input', problem);
  if (!Array.isArray(request?.ids) || request.ids.length === 0) throw invalid('Expected at least one id.');
  const unknown = Object.keys(request).find((field) => !FIELDS.includes(field));
  if (unknown) throw invalid(`land has no option ${JSON.stringify(unknown)}. It has ${FIELDS.join(', ')}.`);
  for (const field of TEXTS) {
    const value: unknown = request[field];
    const isText = typeof value === 'string' && value.trim() !== '' && !value.includes('\0');
    if (value !== undefined && !isText) throw invalid(`\`${field}\` must be text that is not empty.`);
  }
  for (const field of SWITCHES) {
    if (typeof (request[field] ?? false) !== 'boolean') throw invalid(`\`${field}\` must be true or false.`);
  }
  requireDigests(request.digests);

  if (!allows(caller.access ?? 'full', 'write')) {
    throw new ErrandError('access_denied', 'Landing makes commits, which needs `access: write`.');
  }
  // A task's sandbox may keep it from the user's branches, and landing must not be a way around that.
  if (caller.task && caller.access !== 'full' && request.branch !== undefined && !/^errand[/-]/.test(request.branch)) {
    throw new ErrandError('access_denied', 'A task may land only on a branch whose name starts with errand/.');
  }
}

/** The command that tries one piece again, in the same way and on the same branch. */
export function landAgainCommand(
  taskId: string,
  branch: { name: string; exists: boolean },
  { verify, onto }: LandRequest,
): string {
  const start = !branch.exists && onto ? ['--onto', onto] : [];
  const check = verify ? ['--verify', verify] : [];
  return ['errand', 'land', shortId(taskId), '--branch', branch.name, ...start, ...check].map(shellWord).join(' ');
}
