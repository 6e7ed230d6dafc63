import { type CheckResult, EVIDENCE_WORDS, evidenceCountsText } from '../../core/checks/evidence.ts';
import { type BatchOutcome, causeOf, isLive, type Outcome, type Try } from '../../core/outcome.ts';
import { clipMiddle, formatDuration, oneLine, plural, shortId } from '../../core/text.ts';
import type { Style } from '../terminal.ts';
import { paragraph, type Screen, truncate } from '../terminal.ts';
import {
  costText,
  countStatuses,
  countsText,
  EVIDENCE_STYLE,
  joinFacts,
  STATUS_LOOK,
  statusText,
  tokensText,
} from './format.ts';

export interface OutcomeReport extends BatchOutcome {
  /** What each task was asked to do, by id. An outcome does not repeat it. */
  titles: Record<string, string>;
  next?: string;
}

type Detail = [label: string, text: string | null | undefined, style?: Style];

const INDENT = '  ';
const LABEL_WIDTH = 11;

/** The text of `errand show`. Only errand's own lines start at the margin, so an agent's text cannot pass for a status. */
export function outcomeReport(report: OutcomeReport, screen: Screen): string[] {
  const blocks = report.results.map((outcome) => [
    ...outcomeBlock(outcome, report.titles[outcome.task_id], screen),
    // A command is never wrapped, so that it can be copied.
    ...(outcome.next && outcome.next !== report.next
      ? detailLines(['Next', outcome.next], { ...screen, columns: Infinity })
      : []),
  ]);
  const closing = [
    ...(report.results.length > 1 ? [screen.paint('bold', totalsOf(report))] : []),
    ...(report.next ? [`${screen.paint('dim', 'Next:')} ${report.next}`] : []),
  ];
  const sections = [...blocks, closing].filter((lines) => lines.length > 0);
  return sections.flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
}

function outcomeBlock(outcome: Outcome, title: string | undefined, screen: Screen): string[] {
  const { mark, style } = STATUS_LOOK[outcome.status];
  const status = `${mark} ${statusText(outcome)}`;
  const { evidence } = outcome;
  const basis = evidence ? ` · ${EVIDENCE_WORDS[evidence]}` : '';
  const heading = truncate(title ?? '', screen.columns - status.length - basis.length - 2, screen);
  const verdict = screen.paint(style, status) + (evidence ? screen.paint(EVIDENCE_STYLE[evidence], basis) : '');
  const summary = outcome.summary.trimEnd().replace(/^\n+/, '');
  return [
    `${verdict}  ${screen.paint('bold', heading)}`.trimEnd(),
    ...paragraph(figuresOf(outcome), INDENT, screen).map((line) => screen.paint('dim', line)),
    ...(summary ? paragraph(summary, INDENT, screen) : []),
    ...detailsOf(outcome).flatMap((detail) => detailLines(detail, screen)),
  ];
}

function figuresOf(outcome: Outcome): string {
  const { duration_seconds, tool_calls } = outcome;
  return joinFacts(
    shortId(outcome.task_id),
    oneLine(outcome.model ? `${outcome.agent} (${outcome.model})` : outcome.agent, 80),
    duration_seconds !== null && formatDuration(duration_seconds * 1000),
    tool_calls !== null && outcome.status !== 'queued' && plural(tool_calls, 'tool call'),
    tokensText(outcome.tokens),
    costText(outcome.cost_usd),
  );
}

function detailsOf(outcome: Outcome): Detail[] {
  const { verify, worktree, descendants, output, continues, latest } = outcome;
  return [
    ['Now', isLive(outcome.status) ? outcome.activity : undefined, 'cyan'],
    endingDetail(outcome),
    ['Continues', continues && shortId(continues)],
    [
      'Latest',
      latest && joinFacts(shortId(latest.task_id), statusText(latest)),
      latest && STATUS_LOOK[latest.status].style,
    ],
    ...(outcome.tries ?? []).map(tryDetail),
    ['Modified', outcome.files_modified.join(', '), 'green'],
    ['Maybe', outcome.files_maybe_modified?.join(', '), 'yellow'],
    ['Output', output === undefined ? undefined : JSON.stringify(output)],
    ...checkDetails('Verify', verify, outcome),
    ...checkDetails('Hidden', outcome.verify_hidden, outcome),
    ['Worktree', worktree && `${worktree.path} (${worktree.branch})`],
    [
      'Subtasks',
      descendants &&
        joinFacts(
          countsText(descendants.counts),
          evidenceCountsText(descendants.evidence),
          tokensText(descendants.tokens),
          costText(descendants.cost_usd),
        ),
    ],
    ...outcome.warnings.map((text): Detail => ['Warning', text, 'yellow']),
    ...outcome.denied.map((text): Detail => ['Denied', text, 'yellow']),
    ['Not seen', outcome.missed_steer, 'yellow'],
  ];
}

function endingDetail(outcome: Outcome): Detail {
  if (outcome.exit_reason === 'needs_input') return ['Question', outcome.error, 'yellow'];
  // A check's output is shown with the check, unless that no longer counts.
  return ['Error', outcome.outdated_evidence ? outcome.error : causeOf(outcome), 'red'];
}

function tryDetail(each: Try, index: number): Detail {
  const { evidence, agent, tokens, cost_usd } = each;
  const verdict = joinFacts(statusText(each), EVIDENCE_WORDS[evidence]);
  return [`Try ${index + 1}`, joinFacts(verdict, oneLine(agent, 80), tokensText(tokens), costText(cost_usd))];
}

function checkDetails(label: string, check: CheckResult | undefined, { outdated_evidence }: Outcome): Detail[] {
  if (!check) return [];
  const { passed, command, output } = check;
  if (outdated_evidence) return [[label, `no longer counts: ${command}`, 'yellow']];
  if (passed) return [[label, `passed: ${command}`, 'green']];
  return [
    [label, `failed: ${command}`, 'red'],
    ['', clipMiddle(output.trim(), 2000)],
  ];
}

function detailLines([label, text, style = 'dim']: Detail, screen: Screen): string[] {
  if (!text) return [];
  const margin = INDENT + ' '.repeat(LABEL_WIDTH);
  const [first = '', ...rest] = paragraph(text, margin, screen);
  return [
    INDENT + screen.paint(style, (label && `${label}:`).padEnd(LABEL_WIDTH)) + first.slice(margin.length),
    ...rest,
  ];
}

function totalsOf({ batch_id, results, total_duration_seconds }: BatchOutcome): string {
  const isResumed = results.some(({ latest }) => latest);
  return joinFacts(
    countsText(countStatuses(results)),
    isResumed && `now ${countsText(countStatuses(results.map((result) => result.latest ?? result)))}`,
    formatDuration(total_duration_seconds * 1000),
    tokensText(...results.flatMap(({ tokens, descendants }) => [tokens, descendants?.tokens])),
    batch_id && `batch ${shortId(batch_id)}`,
  );
}
