// A landing as it goes and once it has ended. The server keeps it, so it outlasts a reload of the page.

import { CircleStop } from 'lucide-react';
import { Link } from 'wouter';
import { isLeftOut, LAND_STATES, type LandProgress, type LandResult } from '../../src/core/landing.ts';
import { plural, shortId } from '../../src/core/text.ts';
import { post } from '../api/client.ts';
import { type Landing, useAction, useDetail, useLandings, useLatestChanges } from '../api/queries.ts';
import type { DisplayState } from '../model/display-state.ts';
import { capitalized, headlineOf } from '../model/format.ts';
import { type InboxPlace, inboxPath } from '../model/inbox.ts';
import { type Digests, digestsOf, hasUnread, readDigests } from '../model/reviews.ts';
import { Command } from '../parts/command.tsx';
import { Output } from '../parts/markdown.tsx';
import { Empty, Message, Pending, Problem } from '../parts/notices.tsx';
import { KindIcon, StateIcon } from '../parts/task-labels.tsx';
import { Diff } from '../task/diff.tsx';
import { Section } from '../task/sections.tsx';
import { LandButton } from './land-dialog.tsx';

const RESULT_LOOKS: Record<LandResult['state'], { words: string; looksLike: DisplayState }> = {
  landed: { words: 'landed', looksLike: 'completed' },
  conflict: { words: 'in conflict', looksLike: 'quiet' },
  check_failed: { words: 'failed the check', looksLike: 'failed' },
  unchanged: { words: 'unchanged', looksLike: 'queued' },
  skipped: { words: 'skipped', looksLike: 'interrupted' },
  failed: { words: 'failed', looksLike: 'failed' },
};

/** Links to the landings that are running, and to the newest one. */
export function LandingLinks({ place }: { place: InboxPlace }) {
  const landings = useLandings().data?.landings ?? [];
  return landings
    .filter(({ state }, index) => state === 'running' || index === 0)
    .map((landing) => (
      <Link
        key={landing.landing_id}
        className="landing-link"
        href={inboxPath({ in: place.in, landing: landing.landing_id })}
        aria-current={landing.landing_id === place.landing}
      >
        <LandingIcon state={displayStateOf(landing)} />
        <code>{branchOf(landing)}</code>
        <span className="activity">{summaryOf(landing)}</span>
      </Link>
    ));
}

export function LandingView({ id, scope }: { id: string; scope: string | undefined }) {
  const { data, error, isFetching } = useLandings();
  const stop = useAction(() => post(`/landings/${encodeURIComponent(id)}/stop`));
  const landing = data?.landings.find(({ landing_id }) => landing_id === id);
  if (!landing && (!data || isFetching)) return <Pending what="the landing" error={error} />;
  if (!landing) {
    return (
      <Empty title="This landing is over">
        <p>The server has been restarted since. What had landed is on its branch, and the rest is in the inbox.</p>
      </Empty>
    );
  }

  const { state, request, progress, outcome } = landing;
  const results = resultsOf(landing);
  const resolvable = results.filter((result) => result.state === 'conflict' || result.state === 'check_failed');
  const underWay = state === 'running' ? progress.filter(({ result }) => !result) : [];
  return (
    <>
      <div className="task-head">
        <div className="headline">
          <h2>
            {request.dry_run ? 'Dry run for' : 'Landing on'} <code>{branchOf(landing)}</code>
          </h2>
          {state === 'running' && (
            <button type="button" disabled={stop.isPending} onClick={() => stop.mutate(undefined)}>
              <CircleStop /> {stop.isPending ? 'Stopping' : 'Stop'}
            </button>
          )}
          {state !== 'running' && !request.dry_run && resolvable.length > 0 && (
            <LandButton ids={resolvable.map(({ task_id }) => task_id)} resolve>
              Resolve {resolvable.length}
            </LandButton>
          )}
        </div>
        <p className="verdict" role="status" data-display-state={displayStateOf(landing)}>
          <LandingIcon state={displayStateOf(landing)} />
          <span>{capitalized(summaryOf(landing))}</span>
        </p>
        {state === 'running' && (
          <progress aria-label="Pieces dealt with" value={results.length} max={totalOf(landing)} />
        )}
        <Problem error={stop.error ?? landing.error ?? null} />
      </div>
      {outcome && outcome.next.length > 0 && (
        <Section title="Next, in your terminal">
          {outcome.next.map((command) => (
            <Command key={command} text={command} />
          ))}
        </Section>
      )}
      <ol className="landed" aria-label="Pieces">
        {results.map((result) => (
          <Result key={result.task_id} result={result} scope={scope} digests={request.digests ?? {}} />
        ))}
        {underWay.map((step) => (
          <Step key={step.position} {...step} />
        ))}
      </ol>
    </>
  );
}

/** A conflict has the colour of a quiet task, but not its clock. */
function LandingIcon({ state }: { state: DisplayState }) {
  return state === 'quiet' ? <KindIcon kind="conflict" /> : <StateIcon state={state} />;
}

function Step({ task_id, step }: LandProgress) {
  const { data: task } = useDetail(task_id, { once: true });
  return (
    <li>
      <StateIcon state="working" />
      <div>
        <b>{task ? headlineOf(task) : shortId(task_id)}</b>
        <p className="hint">{capitalized(step)}</p>
      </div>
    </li>
  );
}

function Result({ result, scope, digests }: { result: LandResult; scope: string | undefined; digests: Digests }) {
  const { task_id, title, state, commits, message, hunks, output } = result;
  const { words, looksLike } = RESULT_LOOKS[state];
  return (
    <li>
      <LandingIcon state={looksLike} />
      <div>
        <div className="result-head">
          <Link href={inboxPath({ in: scope, item: task_id })}>
            <b>{title}</b>
          </Link>
          <span className="display-state" data-display-state={looksLike}>
            {capitalized(words)}
          </span>
          <code className="activity">{commits.map(shortId).join(' ')}</code>
        </div>
        <p className="hint">
          <Message text={message} />
        </p>
        {hunks && <Output text={hunks} />}
        {output && <Output text={output} />}
        {state === 'failed' && <ChangedWork id={task_id} sent={digests} />}
      </div>
    </li>
  );
}

/** The new diff of work that was refused because it is no longer what the user had read. */
function ChangedWork({ id, sent }: { id: string; sent: Digests }) {
  const { data: changes } = useLatestChanges(id);
  const read = readDigests.useValue();
  if (!changes || !hasUnread(digestsOf(changes), sent)) return null;
  const isUnread = hasUnread(digestsOf(changes), read);
  return (
    <>
      <div className="acted" data-state="stale">
        <span>Below is the new diff.</span>
        {isUnread ? (
          <button type="button" onClick={() => readDigests.add(digestsOf(changes))}>
            I have read it
          </button>
        ) : (
          <LandButton ids={[id]}>Land it</LandButton>
        )}
      </div>
      <Diff changes={changes} />
    </>
  );
}

function resultsOf({ outcome, progress }: Landing): LandResult[] {
  return outcome?.results ?? progress.flatMap(({ result }) => result ?? []);
}

function totalOf({ progress, request }: Landing): number {
  return progress.at(-1)?.total ?? request.ids.length;
}

function branchOf({ outcome, request }: Landing): string {
  return outcome?.branch ?? request.branch ?? 'a new branch';
}

function displayStateOf(landing: Landing): DisplayState {
  if (landing.state === 'ended') return resultsOf(landing).some(isLeftOut) ? 'quiet' : 'completed';
  return ({ running: 'working', stopped: 'interrupted', failed: 'failed' } as const)[landing.state];
}

function summaryOf(landing: Landing): string {
  const results = resultsOf(landing);
  if (landing.state === 'running') return `${results.length} of ${plural(totalOf(landing), 'piece')} done`;
  const counts = LAND_STATES.flatMap((state) => {
    const count = results.filter((result) => result.state === state).length;
    const words = state === 'landed' && landing.request.dry_run ? 'would land' : RESULT_LOOKS[state].words;
    return count > 0 ? `${count} ${words}` : [];
  });
  return [...(landing.state === 'ended' ? [] : [landing.state]), ...counts].join(', ') || 'nothing to land';
}
