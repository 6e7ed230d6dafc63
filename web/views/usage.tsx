// The view that adds up tokens and cost, as `errand usage` does.

import { safeText } from '../../src/core/safe-text.ts';
import { type Usage as Sums, USAGE_GROUPINGS, type UsageTotals, usageGaps, usageTexts } from '../../src/core/usage.ts';
import { useUsage } from '../api/queries.ts';
import { useFilters } from '../browser-state.ts';
import { capitalized } from '../model/format.ts';
import { Empty, Pending } from '../parts/notices.tsx';

const PERIODS = new Map([
  ['24h', 'Last 24 hours'],
  ['7d', 'Last 7 days'],
  ['30d', 'Last 30 days'],
]);

export function Usage() {
  const [filters, setFilters] = useFilters(['by', 'since']);
  const { by = 'agent', since } = filters;
  const { data, error } = useUsage(filters);

  return (
    <main className="board usage">
      <h1 className="unseen">Usage</h1>
      <div className="toolbar">
        <fieldset className="segments" aria-label="Group by">
          {USAGE_GROUPINGS.map((name) => (
            <button key={name} type="button" aria-pressed={name === by} onClick={() => setFilters({ by: name })}>
              {capitalized(name)}
            </button>
          ))}
        </fieldset>
        <select aria-label="Period" value={since ?? ''} onChange={({ target }) => setFilters({ since: target.value })}>
          <option value="">All stored tasks</option>
          {[...new Set([...PERIODS.keys(), since ?? []].flat())].map((period) => (
            <option key={period} value={period}>
              {PERIODS.get(period) ?? `Last ${period}`}
            </option>
          ))}
        </select>
      </div>
      {!data && <Pending what="the usage" error={error} />}
      {data?.total.tasks === 0 && (
        <Empty title={since ? 'No tasks in that time' : 'No tasks yet'}>
          <p>The tokens and the cost of every task are added up here.</p>
        </Empty>
      )}
      {data && data.total.tasks > 0 && <UsageTable usage={data} />}
    </main>
  );
}

function UsageTable({ usage: { by, total, groups } }: { usage: Sums }) {
  const tokensOf = ({ tokens }: UsageTotals) => tokens.input + tokens.output;
  const most = groups.reduce((highest, group) => Math.max(highest, tokensOf(group)), 1);
  return (
    <section className="usage-body" aria-label={`Usage by ${by}`} tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th scope="col">{capitalized(by)}</th>
            <th scope="col">Tasks</th>
            <th scope="col">Tokens in</th>
            <th scope="col">Tokens out</th>
            <th scope="col">Cost</th>
          </tr>
        </thead>
        <tbody>
          <tr className="total">
            <th scope="row">Total</th>
            <Figures totals={total} />
          </tr>
          {groups.map((group) => (
            <tr key={group.key}>
              <th scope="row">
                {safeText(group.key ?? 'unknown')}
                <span className="share" style={{ width: `${(100 * tokensOf(group)) / most}%` }} />
              </th>
              <Figures totals={group} />
            </tr>
          ))}
        </tbody>
      </table>
      <p className="hint">{[...usageGaps(total), 'Bars compare tokens. Pruned tasks are not counted.'].join(' ')}</p>
    </section>
  );
}

function Figures({ totals }: { totals: UsageTotals }) {
  return Object.entries(usageTexts(totals)).map(([name, text]) => <td key={name}>{text}</td>);
}
