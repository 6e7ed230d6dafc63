import type { DeltaKind, ModelRequest } from './model.ts';

/** Joins neighbouring deltas of one kind until `flush`, so that tokens which arrive together cost the runner one event. */
export function joinDeltas(onDelta: ModelRequest['onDelta']) {
  let pending: { kind: DeltaKind; text: string } | undefined;
  const flush = () => {
    const joined = pending;
    pending = undefined;
    if (joined) onDelta(joined.kind, joined.text);
  };
  const add = (kind: DeltaKind, text: string) => {
    if (pending?.kind !== kind) flush();
    pending ??= { kind, text: '' };
    pending.text += text;
  };
  return { add, flush };
}
