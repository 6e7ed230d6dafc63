import type { ToolCall } from '../../core/tool.ts';

const MOST_SHOWN = 100_000;
const NOTICE_EVERY_MS = 100;

/** Passes output on as it comes. A flood is only counted, which is still a sign of life and spares the transcript. */
export function liveOutput(call: ToolCall): (text: string) => void {
  let length = 0;
  let noticedAt = Number.NEGATIVE_INFINITY;
  return (text) => {
    const isFlood = length >= MOST_SHOWN;
    length += text.length;
    if (!isFlood) {
      call.output(text);
    } else if (performance.now() - noticedAt >= NOTICE_EVERY_MS) {
      noticedAt = performance.now();
      call.output(`\n[${length} characters so far]`);
    }
  };
}
