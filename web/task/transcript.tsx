import { ArrowDown } from 'lucide-react';
import { memo, type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import { isRecord } from '../../src/core/json.ts';
import { safeText } from '../../src/core/safe-text.ts';
import { formatDuration, oneLine } from '../../src/core/text.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { useTranscript } from '../api/transcript.ts';
import { type Block, SUBMITTED, type ToolCall } from '../model/blocks.ts';
import { dateTimeText } from '../model/format.ts';
import { Markdown, Output, PlainText } from '../parts/markdown.tsx';
import { StateIcon } from '../parts/task-labels.tsx';

const TAIL_ENTRIES = 2000;
const NEAR_END_PIXELS = 40;

interface Props {
  tasks: TaskDetail[];
}

/** The transcripts of a piece's tasks, as one conversation. */
export function Transcript(props: Props) {
  const [isWhole, setWhole] = useState(false);
  return <Blocks key={String(isWhole)} {...props} showAll={isWhole ? undefined : () => setWhole(true)} />;
}

/** Keeps the end of the transcript in view, unless the reader has scrolled away from it. */
function Blocks({ tasks, showAll }: Props & { showAll?(): void }) {
  const blocks = useTranscript(tasks.map(({ task_id }) => task_id).join(), showAll && TAIL_ENTRIES);
  const liveIds = tasks.filter(({ ended_at }) => ended_at === null).map(({ task_id }) => task_id);
  const scroller = useRef<HTMLDivElement>(null);
  const [follows, setFollows] = useState(showAll !== undefined);
  useLayoutEffect(() => {
    if (follows && blocks.length > 0) scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }, [blocks, follows]);

  const [first] = blocks;
  const isCut = first && (first.type !== 'event' || first.text !== SUBMITTED);
  return (
    <div
      className="transcript"
      ref={scroller}
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
        setFollows(scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS)
      }
    >
      <h2>Transcript</h2>
      {isCut && showAll && (
        <button type="button" onClick={showAll}>
          Show it from the start
        </button>
      )}
      {blocks.map((block) => (
        <BlockView key={block.seq} block={block} isLive={block.type === 'tool' && liveIds.includes(block.task_id)} />
      ))}
      {liveIds.length > 0 && !follows && (
        <button type="button" className="to-end" onClick={() => setFollows(true)}>
          <ArrowDown /> Latest
        </button>
      )}
    </div>
  );
}

const BlockView = memo(({ block, isLive }: { block: Block; isLive: boolean }) => {
  switch (block.type) {
    case 'tool':
      return <ToolCallView call={block} isLive={isLive} />;
    case 'text':
      return <Markdown text={block.text} />;
    case 'reasoning':
    case 'prompt':
      return (
        <Folded name={block.type === 'prompt' ? 'Prompt' : 'Thinking'} gist={block.text}>
          <PlainText text={block.text} />
        </Folded>
      );
    case 'steer':
      return (
        <div className="steer">
          <b>Steer</b>
          <PlainText text={block.text} />
        </div>
      );
    default:
      return (
        <p className={block.type}>
          <span>{safeText(block.text)}</span> <time>{dateTimeText(block.at)}</time>
        </p>
      );
  }
});

function ToolCallView({ call, isLive }: { call: ToolCall; isLive: boolean }) {
  const { name, input, output } = call;
  const fields = isRecord(input) ? Object.entries(input) : [['input', input] as const];
  return (
    <Folded name={name} gist={gistOf(input)} state={<ToolCallState call={call} isLive={isLive} />}>
      <dl className="arguments" tabIndex={0}>
        {fields.map(([field, value]) => (
          <div key={field}>
            <dt>{field}</dt>
            <dd>{safeText(typeof value === 'string' ? value : JSON.stringify(value, null, 2))}</dd>
          </div>
        ))}
      </dl>
      {output && <Output text={output} />}
    </Folded>
  );
}

function ToolCallState({ call: { at, end }, isLive }: { call: ToolCall; isLive: boolean }) {
  if (!end && !isLive) return 'no result';
  if (!end)
    return (
      <>
        <StateIcon state="working" /> running
      </>
    );
  return (
    <>
      {end.failed && <StateIcon state="failed" />}
      {end.failed && 'failed, '}
      {formatDuration(end.at - at)}
    </>
  );
}

/** A call's first text argument is nearly always the one that matters: its command, its path, or each task's goal. */
function gistOf(input: unknown): string {
  if (Array.isArray(input)) return input.map(gistOf).join('; ');
  if (!isRecord(input)) return String(input ?? '');
  const values = Object.values(input);
  return gistOf(values.find((value) => typeof value === 'string') ?? values[0]);
}

/** A row that can be unfolded. Its content is drawn only while it is open, which keeps long transcripts fast. */
function Folded({
  name,
  gist,
  state,
  children,
}: {
  name: string;
  gist: string;
  state?: ReactNode;
  children: ReactNode;
}) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className={state ? 'folded call' : 'folded'} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <b>{name}</b>
        <span className="gist">{safeText(oneLine(gist, 200))}</span>
        {state && <span className="state">{state}</span>}
      </summary>
      {isOpen && children}
    </details>
  );
}
