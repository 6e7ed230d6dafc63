// A surface is a list of the things that users can rely on, each with its traits, as in
// `errand logs --tail: [takes string]`. The files in ../record hold one surface each.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Document, parse, visit } from 'yaml';

export type Surface = Record<string, string[]>;
export type Surfaces = Record<(typeof PARTS)[number], Surface>;

export const PARTS = ['commands', 'output', 'settings', 'mcp', 'http', 'library'] as const;
export const RECORD = join(import.meta.dirname, '../record');

/** Most traits break users when they go. These break users when they appear on something that was there before. */
const RESTRICTION = /^(needs |may be null$|does not compile)/;
const BOUND = /^(needs (min|max)\w+) (-?[\d.e+]+)$/;

export function add(surface: Surface, subject: string, ...traits: string[]) {
  surface[subject] = [...new Set([...(surface[subject] ?? []), ...traits])].sort();
}

/** One sentence for each thing in `before` that is gone or narrower in `after`. */
export function losses(before: Surface, after: Surface): string[] {
  return Object.entries(before).flatMap(([subject, old]) => {
    const current = after[subject];
    if (!current) return `${subject} is gone`;
    const lost = old.filter((trait) => !RESTRICTION.test(trait) && !stillHolds(trait, current));
    const imposed = current.filter((trait) => RESTRICTION.test(trait) && !wasAsStrict(trait, old));
    return [...lost.map((trait) => `${subject} lost: ${trait}`), ...imposed.map((trait) => `${subject} now ${trait}`)];
  });
}

/** Each line of `after` that is missing from `before`, or has a trait that `before` lacks. */
export function additions(before: Surface, after: Surface): string[] {
  return Object.entries(after).flatMap(([subject, current]) => {
    const old = before[subject];
    if (!old) return subject;
    return current.filter((trait) => !old.includes(trait)).map((trait) => `${subject}: ${trait}`);
  });
}

function stillHolds(trait: string, current: string[]) {
  const isTextValue = trait.startsWith('takes "');
  return current.includes(trait) || (isTextValue && current.includes('takes string'));
}

function wasAsStrict(restriction: string, old: string[]) {
  const [, bound, direction, limit] = BOUND.exec(restriction) ?? [];
  if (!bound) return old.includes(restriction);
  const oldLimit = Number(old.find((trait) => trait.startsWith(`${bound} `))?.slice(bound.length));
  return direction === 'max' ? oldLimit <= Number(limit) : oldLimit >= Number(limit);
}

export function readRecord(part: string, folder = RECORD): Surface {
  const file = join(folder, `${part}.yaml`);
  return existsSync(file) ? parse(readFileSync(file, 'utf8')) : {};
}

/** Writes nothing at all if that would drop or narrow anything in the record. */
export function updateRecord(surfaces: Partial<Surfaces>, folder = RECORD) {
  const parts = Object.entries(surfaces);
  const lost = parts.flatMap(([part, surface]) => losses(readRecord(part, folder), surface));
  if (lost.length > 0) {
    throw new Error(['The record was not changed, because users rely on these:', ...lost].join('\n  '));
  }
  for (const [part, surface] of parts) {
    const document = new Document(surface, { sortMapEntries: true });
    document.commentBefore = ' Written by `npm run surface`. docs/reliability.md says how to read it.';
    visit(document, {
      Seq(_, list) {
        list.flow = true;
      },
    });
    writeFileSync(join(folder, `${part}.yaml`), document.toString({ lineWidth: 0, flowCollectionPadding: false }));
  }
}
