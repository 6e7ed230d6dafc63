import { memo, useState } from 'react';
import { spellOutControls } from '../../src/cli/terminal/safe-text.ts';
import { plural } from '../../src/core/text.ts';
import type { FilePatch, PatchLine } from '../model/patch.ts';

const LINES_AT_ONCE = 500;
const MARKS = { added: '+', removed: '−', same: ' ', note: ' ' };

/** Control characters are spelled out: one that is hidden in code is what a reviewer most needs to see. */
export function FileDiff({
  path,
  lines,
  startsOpen,
  isDoubtful,
}: FilePatch & Record<'startsOpen' | 'isDoubtful', boolean>) {
  const [isOpen, setOpen] = useState(startsOpen);
  const count = (kind: PatchLine['kind']) => lines.filter((line) => line.kind === kind).length;
  const name = (
    <>
      <code>{spellOutControls(path)}</code>
      {isDoubtful && <span className="hint">may be another task's</span>}
    </>
  );
  if (lines.length === 0) return <div className="file file-head">{name}</div>;
  return (
    <details className="file" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary className="file-head">
        {name}
        <span className="added">+{count('added')}</span>
        <span className="removed">−{count('removed')}</span>
      </summary>
      {isOpen && <Lines lines={lines} />}
    </details>
  );
}

const Lines = memo(({ lines }: { lines: PatchLine[] }) => {
  const [shown, setShown] = useState(LINES_AT_ONCE);
  return (
    <div className="diff">
      {lines.slice(0, shown).map(({ kind, number, text }, index) => (
        <div key={index} data-kind={kind}>
          <span>{number}</span>
          <span>{MARKS[kind]}</span>
          <span>{spellOutControls(text)}</span>
        </div>
      ))}
      {lines.length > shown && (
        <button type="button" className="bare" onClick={() => setShown(shown * 4)}>
          Show more of the other {plural(lines.length - shown, 'line')}
        </button>
      )}
    </div>
  );
});
