import { useMemo } from 'react';
import { Link } from 'wouter';
import { visibleLines } from '../../src/core/approval.ts';
import type { InboxItem, InboxKind } from '../../src/core/inbox.ts';
import { dateTimeText } from '../model/format.ts';
import { inboxPath, KIND_HEADINGS, keyOf, placeNameOf } from '../model/inbox.ts';
import { LongList } from '../parts/long-list.tsx';
import { Message } from '../parts/notices.tsx';
import { EvidenceLabel, KindIcon } from '../parts/task-labels.tsx';

interface Props {
  items: InboxItem[];
  scope: string | undefined;
  openId: string | undefined;
  ticked: ReadonlySet<string>;
  onTick(ticked: ReadonlySet<string>): void;
}

/** More of a call than any row has room for. */
const CALL_START = 500;

/** The items under a heading for each kind. Items can be ticked one by one, or a whole kind at once, apart from approvals. */
export function ItemList({ items, scope, openId, ticked, onTick }: Props) {
  const kinds = useMemo(() => Map.groupBy(items, ({ kind }) => kind), [items]);

  function tickBox(label: string, some: InboxItem[]) {
    if (some[0]?.kind === 'approval') return <span className="tick" />;
    const ids = new Set(some.map(keyOf));
    const isTicked = some.every(({ task_id }) => ticked.has(task_id));
    const toggle = () => onTick(new Set(isTicked ? [...ticked].filter((id) => !ids.has(id)) : [...ticked, ...ids]));
    return (
      <label className="tick">
        <input type="checkbox" aria-label={`Select ${label}`} checked={isTicked} onChange={toggle} />
      </label>
    );
  }

  function heading(kind: InboxKind, group: InboxItem[]) {
    return (
      <div className="kind-head">
        {tickBox(`all: ${KIND_HEADINGS[kind]}`, group)}
        <KindIcon kind={kind} />
        <h2>{KIND_HEADINGS[kind]}</h2>
        <span>{group.length}</span>
      </div>
    );
  }

  return (
    <LongList label="Inbox" items={items} keyOf={keyOf} rowHeight={54} header={null}>
      {(item) => {
        const { kind, name, goal, detail, evidence } = item;
        const group = kinds.get(kind) ?? [];
        return (
          <>
            {group[0] === item && heading(kind, group)}
            <div className="row item">
              {tickBox(name ?? goal, [item])}
              <div className="task-lines">
                <div>
                  <Link
                    className="row-link"
                    href={inboxPath({ in: scope, item: keyOf(item) })}
                    aria-current={keyOf(item) === openId}
                    title={goal}
                  >
                    {name && <code>{name} </code>}
                    {goal}
                  </Link>
                  <span className="figure">{dateTimeText(item.ended_at)}</span>
                </div>
                <div className="second-line">
                  {(evidence !== 'unchecked' || kind === 'unmerged') && <EvidenceLabel task={item} />}
                  <span className="activity">
                    {kind === 'approval' ? (
                      <code>{visibleLines(detail.slice(0, CALL_START)).join(' ↵ ')}</code>
                    ) : (
                      <Message text={detail} />
                    )}
                  </span>
                  <span className="agent-label">{placeNameOf(item)}</span>
                </div>
              </div>
            </div>
          </>
        );
      }}
    </LongList>
  );
}
