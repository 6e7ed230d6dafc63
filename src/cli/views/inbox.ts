import { EVIDENCE_WORDS } from '../../core/checks/evidence.ts';
import { INBOX_KINDS, type Inbox, type InboxItem, type InboxKind } from '../../core/inbox.ts';
import { clipMiddle, formatWholeSeconds, oneLine, plural, shortId } from '../../core/text.ts';
import { paragraph, type Screen, type Style, truncate } from '../terminal.ts';
import { approvalItemLines } from './approvals.ts';
import { joinFacts } from './format.ts';

interface InboxViewOptions {
  /** Name each item's project or folder. */
  showsPlaces: boolean;
  now: number;
}

const HEADINGS: Record<InboxKind, [Style, string]> = {
  approval: ['magenta', 'Approvals'],
  question: ['magenta', 'Questions'],
  failed: ['red', 'Failed'],
  conflict: ['yellow', 'Conflicts'],
  changed_checks: ['yellow', 'Changed checks'],
  unmerged: ['green', 'Unmerged'],
};

const INDENT = '    ';
const LONGEST_DETAIL = 1000;
const DAY_MS = 86_400_000;

/** The text of `errand inbox`. An agent's text is indented further than any command, so that it cannot pass for one. */
export function inboxLines({ items, elsewhere, next }: Inbox, options: InboxViewOptions, screen: Screen): string[] {
  const groups = INBOX_KINDS.map((kind) => {
    const ofKind = items.filter((item) => item.kind === kind);
    if (ofKind.length === 0) return [];
    const [style, heading] = HEADINGS[kind];
    return [
      screen.paint(style, `${heading} (${ofKind.length})`),
      ...ofKind.flatMap((item) => itemLines(item, options, screen)),
    ];
  });
  const sections = [
    ...(items.length > 0 ? groups : [[`Nothing waits for you${elsewhere > 0 ? ' in this project' : ''}.`]]),
    elsewhere > 0 ? [`${plural(elsewhere, 'item')} elsewhere: errand inbox --all`] : [],
    next.map((command, index) => `${screen.paint('dim', index === 0 ? 'Next:' : 'Then:')} ${command}`),
  ].filter((lines) => lines.length > 0);
  return sections.flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
}

function itemLines(item: InboxItem, { showsPlaces, now }: InboxViewOptions, screen: Screen): string[] {
  const id = shortId(item.task_id);
  const facts = joinFacts(
    item.evidence !== 'unchecked' && item.kind !== 'changed_checks' && EVIDENCE_WORDS[item.evidence],
    `${ageText(now - item.ended_at)} ago`,
    showsPlaces && oneLine(item.project ?? item.cwd, 200),
  );
  const room = Math.max(20, screen.columns - screen.width(`  ${id}    ${facts}`));
  const title = truncate(oneLine(item.name ?? item.goal, 80), room, screen);
  const heading = `  ${id}  ${screen.paint('bold', title)}  ${screen.paint('dim', facts)}`;
  if (item.kind === 'approval') return [heading, ...approvalItemLines(item, INDENT, screen, now)];
  return [
    heading,
    ...paragraph(clipMiddle(item.detail.trim(), LONGEST_DETAIL), `${INDENT}  `, screen),
    `${INDENT}${screen.paint('dim', '$')} ${screen.paint('cyan', item.next)}`,
  ];
}

function ageText(ms: number): string {
  return ms < DAY_MS ? (formatWholeSeconds(ms).split(' ')[0] ?? '') : `${Math.floor(ms / DAY_MS)}d`;
}
