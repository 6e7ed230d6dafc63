import { type RefObject, useEffect, useState } from 'react';
import { isLive } from '../../src/core/outcome.ts';
import type { TaskSummary } from '../../src/core/views.ts';

const GUTTER = 24;
const LANES = [13, 8, 3];
const BEND = 6;

/** An arrow for each live ask, from who asks to who is asked. `within` marks both with `data-anchor`. */
export function AskArrows({ tasks, within }: { tasks: TaskSummary[]; within: RefObject<HTMLElement | null> }) {
  const [path, setPath] = useState('');
  // After every render, since any change to the list may have moved the anchors.
  useEffect(() => setPath(within.current ? arrows(tasks, anchorsIn(within.current)) : ''));
  return (
    <svg className="ask-arrows" width={GUTTER} aria-hidden>
      <path d={path} />
    </svg>
  );
}

function anchorsIn(list: HTMLElement): Map<string | null | undefined, number> {
  const origin = list.getBoundingClientRect().top;
  return new Map(
    [...list.querySelectorAll<HTMLElement>('[data-anchor]')].map((anchor) => {
      const { top, height } = anchor.getBoundingClientRect();
      return [anchor.dataset.anchor, Math.round(top - origin + height / 2)];
    }),
  );
}

function arrows(tasks: TaskSummary[], anchors: ReturnType<typeof anchorsIn>): string {
  const byId = new Map<string | null, TaskSummary>(tasks.map((task) => [task.task_id, task]));
  const drawn = new Map<string, string>();
  for (const { address, status, parent_id } of tasks) {
    const asker = address && isLive(status) ? byId.get(parent_id) : undefined;
    const from = asker && (anchors.get(asker.address) ?? anchors.get(asker.project));
    const to = anchors.get(address);
    if (from && to && !drawn.has(`${from} ${to}`)) drawn.set(`${from} ${to}`, arrow(from, to, drawn.size));
  }
  return [...drawn.values()].join('');
}

function arrow(from: number, to: number, index: number): string {
  const lane = LANES[index % LANES.length] ?? 0;
  const turn = Math.sign(to - from) * BEND;
  const line = `M${GUTTER} ${from}H${lane + BEND}q${-BEND} 0 ${-BEND} ${turn}V${to - turn}q0 ${turn} ${BEND} ${turn}H${GUTTER}`;
  return `${line}m-3.5 -3.5l3.5 3.5l-3.5 3.5`;
}
