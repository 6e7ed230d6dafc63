import { messageOf } from '../../core/errors.ts';
import type { Tool, ToolResult } from '../../core/tool.ts';
import { Refusal } from '../refusal.ts';
import type { Workbench } from '../workbench.ts';

/** A tool that pages its own output adds a note to a full page, which must not get it cut again. */
const ROOM_FOR_NOTES = 1000;

/** The tool with all that it returns made fit for the model: no secret, no more than a page, and failure as a value. */
export function screened(tool: Tool, bench: Workbench, { whole = false } = {}): Tool {
  return {
    ...tool,
    async run(input, call) {
      let result: ToolResult;
      try {
        result = await tool.run(input, call);
      } catch (error) {
        if (call.signal.aborted) throw error;
        result = { text: error instanceof Refusal ? deny(error, bench) : messageOf(error), failed: true };
      }
      const text = bench.redactor.text(result.text);
      if (whole || text.length <= bench.pageSize + ROOM_FOR_NOTES) return { ...result, text };
      const output = bench.newOutput();
      await output.add(text);
      return { ...result, text: await output.finish() };
    },
  };
}

/** Records a refusal for the outcome, and gives the words for the model. */
export function deny({ message }: Refusal, { context }: Workbench): string {
  context.emit({ type: 'denied', text: message });
  return `Denied: ${message} You cannot change that setting, so say in your report what you could not do.`;
}
