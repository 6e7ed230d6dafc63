// The hook that Claude Code starts in the background before each call of errand, and at the end of each turn. It exits
// when errand's server lets it go or is gone. Exit code 2 makes Claude Code start a turn with what is on stderr.

import { json } from 'node:stream/consumers';
import { isRecord } from '../../../core/json.ts';
import { wordsOf } from '../notice.ts';
import { type Report, sendReport } from '../socket.ts';

const input = await json(process.stdin).catch(() => undefined);
if (isRecord(input) && typeof input.session_id === 'string') {
  const { session_id: session, tool_use_id: call, agent_id } = input;
  const report: Report = call
    ? { session, event: 'call', call, bySubagent: agent_id !== undefined }
    : { session, event: 'idle' };
  sendReport(Number(process.env.CLAUDE_PID), report, (notice) => {
    process.stderr.write(wordsOf(notice), () => process.exit(2));
  });
}
