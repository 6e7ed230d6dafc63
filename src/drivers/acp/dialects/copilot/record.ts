// The file of events in which Copilot records a conversation.

import { join } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import { at, numberAt, sumAt, textAt } from '../../../shared/fields.ts';
import { TranscriptFileReader } from '../../../shared/transcript-file.ts';
import { sumUsage } from '../../../shared/usage.ts';
import type { SessionRecord } from '../dialect.ts';
import { warnOfFailedServers } from './servers.ts';
import { copilotHome } from './settings.ts';

export function recordReader(context: DriverContext, sessionId: string): () => Promise<SessionRecord> {
  const file = join(copilotHome(context), 'session-state', sessionId, 'events.jsonl');
  const record: SessionRecord = { size: 0, usage: {} };
  /** Why each response has ended, since the last message that Copilot recorded. */
  let finishes: string[] = [];
  const openedAt = Date.now();
  /** True once this run of Copilot has had a response from its model. The file also holds the earlier runs. */
  let hasHadResponse = false;

  function onEvent(event: unknown): void {
    const data = at(event, 'data');
    switch (textAt(event, 'type')) {
      case 'user.message':
        record.lastResponse = undefined;
        finishes = [];
        break;
      case 'session.usage_record': {
        const input = sumAt(data, 'usage.inputTokens');
        const output = sumAt(data, 'usage.outputTokens');
        const cachedInput = sumAt(data, 'usage.cacheReadTokens');
        record.usage = sumUsage([record.usage, { requests: 1, input, cachedInput, output }]);
        record.model = textAt(data, 'usage.model') || record.model;
        record.size++;
        hasHadResponse = Date.parse(textAt(event, 'timestamp')) >= openedAt;
        finishes.push(textAt(data, 'usage.finishReason'));
        break;
      }
      case 'assistant.message':
        record.lastResponse = {
          // Copilot continues a response that was cut off, but records only its last part.
          text: finishes.includes('length') ? '' : textAt(data, 'content'),
          truncated: finishes.at(-1) === 'length',
          filtered: finishes.at(-1) === 'content_filter',
        };
        finishes = [];
        break;
      case 'session.error':
        record.lastResponse = { text: '', truncated: false, errorStatus: numberAt(data, 'statusCode') };
        break;
      case 'tool.execution_complete':
        record.size++;
    }
  }

  const reader = new TranscriptFileReader(async () => file, onEvent);
  let serversChecked: Promise<void> | undefined;
  return async () => {
    await reader.read();
    if (hasHadResponse) serversChecked ??= warnOfFailedServers(context).catch(() => {});
    await serversChecked;
    return { ...record };
  };
}
