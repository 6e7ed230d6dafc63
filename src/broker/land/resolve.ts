// What an agent is sent when its work cannot land.
import { relative } from 'node:path';
import { paragraphs } from '../../core/prompts.ts';
import type { ResumeRequest } from '../../core/requests.ts';
import { shellWord } from '../../core/text.ts';
import type { Attempt, LandingCheck, Obstacle } from '../../workspace/land/index.ts';

interface Situation {
  taskId: string;
  branch: string;
  attempt: Attempt;
  obstacle: Obstacle;
  ownCheck: LandingCheck | undefined;
  /** The task's folder, from the top of its worktree. */
  subfolder: string;
}

const KEEP_BOTH = "Keep both your own work and what the branch's other work does.";

/** A check that failed joins the piece's own, so that the agent's answer is tested against it, and cannot bend it unseen. */
export function resolvingResume(situation: Situation): ResumeRequest {
  const { taskId, branch, obstacle, ownCheck, subfolder } = situation;
  const failed = obstacle.kind === 'check' ? commandFrom(subfolder, obstacle.check) : undefined;
  const message = paragraphs(
    `Your work could not land on the branch ${branch}.`,
    obstacle.kind !== 'markers' &&
      'Your worktree now starts from that branch, with all your changes uncommitted on top of it.',
    problemOf(situation, failed),
  );
  if (failed === undefined || failed === ownCheck?.command) return { id: taskId, message };
  return { id: taskId, message, verify: ownCheck ? `${grouped(ownCheck.command)} && ${grouped(failed)}` : failed };
}

function problemOf({ obstacle, attempt: { files, hunks, output } }: Situation, failed: string | undefined): string {
  switch (obstacle.kind) {
    case 'conflict':
      return `These files conflict: ${files.join(', ')}. Between git's markers, the branch's lines come first and yours \
last. A file without markers could not be merged line by line, so compare it with HEAD. Resolve them all. ${KEEP_BOTH}\n\n${hunks}`;
    case 'markers':
      return `These files still have conflict markers: ${files.join(', ')}. Resolve them, and finish any rebase or merge \
that you began. ${KEEP_BOTH}\n\n${hunks}`;
    case 'hook':
      return `A commit of it was refused. Mend the cause, and commit all your work anew, with messages that are accepted. \
git's output:\n${output}`;
    case 'check':
      return `Together with the branch, the check \`${failed}\` fails. Mend the cause. ${KEEP_BOTH} Its output:\n${output}`;
  }
}

function commandFrom(subfolder: string, check: LandingCheck): string {
  const folder = relative(subfolder, check.subfolder);
  return folder === '' ? check.command : `cd ${shellWord(folder)} && ${grouped(check.command)}`;
}

/** The closing bracket gets a line of its own where a comment or a here-document could swallow it. */
function grouped(command: string): string {
  if (/^[\w ./:=@-]+$/.test(command) && !/^(cd|exit|exec)\b/.test(command)) return command;
  return /[#\n]/.test(command) ? `( ${command}\n)` : `( ${command} )`;
}
