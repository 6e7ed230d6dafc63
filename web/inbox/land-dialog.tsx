// The dialog in which the user chooses what to land, where, and with which check.

import { GitBranch } from 'lucide-react';
import { type ReactNode, type SubmitEvent, useState } from 'react';
import { createPortal } from 'react-dom';
import { useLocation } from 'wouter';
import type { InboxItem } from '../../src/core/inbox.ts';
import type { LandRequest } from '../../src/core/landing.ts';
import { plural, shortId } from '../../src/core/text.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { type Candidate, useCandidates } from '../api/candidates.ts';
import { post } from '../api/client.ts';
import { type Landing, useAction } from '../api/queries.ts';
import { storedRecord, useFilters } from '../browser-state.ts';
import { headlineOf } from '../model/format.ts';
import { holdsCompletedWork, inboxPath, isFinished, placeNameOf, placeOf } from '../model/inbox.ts';
import { type Digests, digestsOf, filesOf, hasUnread, idsBroughtBy, readDigests } from '../model/reviews.ts';
import { Dialog, submitOnControlEnter } from '../parts/dialog.tsx';
import { Field, requestOf } from '../parts/form.tsx';
import { Problem } from '../parts/notices.tsx';
import { EvidenceLabel } from '../parts/task-labels.tsx';
import { LineCounts } from '../task/diff.tsx';

/** The last landing in each project or folder. For the rest of the morning, further work goes to the same branch. */
const lastLandings = storedRecord<{ branch?: string; verify?: string; at: number }>('landings');
const SAME_BRANCH_MS = 6 * 3_600_000;

interface Choice {
  ids: string[];
  /** The user asked for this very piece, so it is ticked even if it changed its checks. */
  isNamed?: boolean;
  resolve?: boolean;
}

/** Offers to land those of the items that hold completed work. */
export function LandItemsButton({ items }: { items: InboxItem[] }) {
  const ids = items.filter(holdsCompletedWork).map(({ task_id }) => task_id);
  if (ids.length === 0) return null;
  return <LandButton ids={ids}>Land {ids.length}</LandButton>;
}

export function LandButton({ children, disabled, ...choice }: Choice & { children: ReactNode; disabled?: boolean }) {
  // The choice is fixed when the dialog opens, so that work that ends meanwhile does not slip in.
  const [opened, setOpened] = useState<Choice>();
  const close = () => setOpened(undefined);
  return (
    <>
      <button type="button" className="primary land" disabled={disabled} onClick={() => setOpened(choice)}>
        <GitBranch /> {children}…
      </button>
      {/* On a narrow screen the button's part of the page may be hidden, and that would hide the dialog too. */}
      {createPortal(
        <Dialog title="Land on a branch" open={opened !== undefined} onClose={close}>
          {opened && <LoadedForm {...opened} onClose={close} />}
        </Dialog>,
        document.body,
      )}
    </>
  );
}

function LoadedForm(props: Choice & { onClose(): void }) {
  const { data, error } = useCandidates(props.ids);
  if (data) return <LandForm candidates={data} {...props} />;
  return error ? <Problem error={error} /> : <p className="loading">Reading {plural(props.ids.length, 'diff')}…</p>;
}

function LandForm({
  candidates,
  ids,
  isNamed,
  resolve,
  onClose,
}: Choice & { candidates: Candidate[]; onClose(): void }) {
  const [, navigate] = useLocation();
  const [{ in: scope }] = useFilters(['in']);
  const places = [...new Set(candidates.map(({ task }) => placeOf(task)))];
  const [choices, setChoices] = useState<Record<string, boolean>>({});
  // errand lands work that changed its checks as soon as its id is given, and a branch belongs to one repository.
  const startsTicked = (task: TaskDetail) =>
    isFinished(task) &&
    (task.evidence === 'changed_checks' ? isNamed && ids.includes(task.task_id) : placeOf(task) === places[0]);
  const wanted = candidates.filter(({ task }) => choices[task.task_id] ?? startsTicked(task));
  const broughtIds = new Set(wanted.flatMap(({ changes }) => (changes ? idsBroughtBy(changes) : [])));
  const isBrought = ({ task }: Candidate) =>
    broughtIds.has(task.task_id) && isFinished(task) && task.evidence !== 'changed_checks';
  const chosen = candidates.filter((candidate) => wanted.includes(candidate) || isBrought(candidate));
  const tasks = (chosen.length > 0 ? chosen : candidates).map(({ task }) => task);
  const defaults = defaultsFor(tasks);

  const start = useAction(async (options: Partial<LandRequest>) => {
    const { landing_id } = await post<Landing>('/landings', {
      ...options,
      ids: chosen.map(({ task }) => task.task_id),
      digests: Object.assign({}, ...candidates.map(digestsToSend)),
    });
    const { branch, verify, dry_run } = options;
    if (tasks[0] && !dry_run) lastLandings.add({ [placeOf(tasks[0])]: { branch, verify, at: Date.now() } });
    onClose();
    navigate(inboxPath({ in: scope, landing: landing_id }));
  });
  function onSubmit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (!start.isPending && chosen.length > 0) start.mutate(requestOf(event.currentTarget));
  }

  return (
    <form className="start" onSubmit={onSubmit} onKeyDown={submitOnControlEnter}>
      <p className="hint">
        Each piece becomes commits on the branch, and is checked together with those before it. Your files stay as they
        are, and nothing is pushed.
      </p>
      <ol className="candidates" aria-label="Work to land">
        {candidates.map((candidate) => (
          <li key={candidate.task.task_id}>
            <label>
              <input
                type="checkbox"
                checked={chosen.includes(candidate)}
                disabled={isBrought(candidate)}
                title={isBrought(candidate) ? 'Another piece brings it along' : undefined}
                onChange={({ target }) => setChoices({ ...choices, [candidate.task.task_id]: target.checked })}
              />
              <CandidateLines candidate={candidate} showsPlace={places.length > 1} />
            </label>
          </li>
        ))}
      </ol>
      <div className="fields">
        <Field label="Branch to make or extend">
          <input name="branch" required defaultValue={defaults.branch} />
        </Field>
        <Field label="Check after each piece">
          <input name="verify" placeholder="The pieces' own checks" defaultValue={defaults.verify} />
        </Field>
      </div>
      <label className="check">
        <input type="checkbox" name="resolve" defaultChecked={resolve} /> Resolve: send work that conflicts or fails
        back to its agent, and try again
      </label>
      <details>
        <summary>More options</summary>
        <div className="fields">
          <Field label="Start a new branch from">
            <input name="onto" placeholder="HEAD" />
          </Field>
          <label className="check">
            <input type="checkbox" name="dry_run" /> Dry run: make no branch and no commit
          </label>
        </div>
      </details>
      <div className="start-foot">
        <Problem error={start.error} />
        <div className="dialog-foot">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button type="submit" className="primary" disabled={start.isPending || chosen.length === 0}>
            Land {plural(chosen.length, 'piece')}
          </button>
        </div>
      </div>
    </form>
  );
}

function CandidateLines({ candidate, showsPlace }: { candidate: Candidate; showsPlace: boolean }) {
  const { task, changes, problem } = candidate;
  const files = changes ? filesOf(changes) : [];
  const sum = (count: 'added' | 'deleted') => files.reduce((total, file) => total + (file[count] ?? 0), 0);
  const changedChecks = task.outcome.verify?.changed_checks;
  const warning =
    problem ||
    (!isFinished(task) && 'It has not completed, so it would be skipped') ||
    (changedChecks && `Its check passes only with what it did to ${changedChecks.join(', ')}`);
  return (
    <span className="task-lines">
      <span>
        <span className="agent-name">{headlineOf(task)}</span>
        <LineCounts added={sum('added')} deleted={sum('deleted')} />
      </span>
      <span className="second-line">
        <EvidenceLabel task={task} />
        <span className="activity">
          {showsPlace && `${placeNameOf(task)}: `}
          {files.map(({ path }) => path).join(', ')}
        </span>
        <Reading candidate={candidate} />
      </span>
      {warning && <span className="caution">{warning}</span>}
    </span>
  );
}

function Reading({ candidate }: { candidate: Candidate }) {
  const current = candidate.changes ? digestsOf(candidate.changes) : {};
  if (hasUnread(current, digestsToSend(candidate))) return <span className="caution">changed since you opened it</span>;
  return <span>{hasUnread(current, readDigests.get()) ? 'not opened' : 'opened'}</span>;
}

/** The digests of the diffs that the user has read. For work that was never opened, those of the files in this list. */
function digestsToSend({ changes }: Candidate): Digests {
  const read = readDigests.get();
  const listed = Object.entries(changes ? digestsOf(changes) : {});
  return Object.fromEntries(listed.map(([id, digest]) => [id, read[id] ?? digest]));
}

/** Work that was left out goes back to its branch. A batch's first branch is the one that `errand land BATCH` makes. */
function defaultsFor(tasks: TaskDetail[]): { branch?: string; verify?: string } {
  const [first] = tasks;
  if (!first) return {};
  const last = lastLandings.get()[placeOf(first)];
  const recent = last && Date.now() - last.at < SAME_BRANCH_MS ? last : undefined;
  const tried = tasks.find(({ handling }) => handling?.branch)?.handling?.branch;
  const branch = tried ?? recent?.branch ?? `errand/land-${shortId((first.piece[0] ?? first).batch_id)}`;
  return { branch, verify: branch === last?.branch ? last.verify : undefined };
}
