import { paragraphs } from '../../core/prompts.ts';
import { callsOf, type Message } from './conversation.ts';

/**
 * Gives back, as text, the calls that arrived as text. A server that cannot parse a model's calls often cannot write them
 * into its prompt either, and the model would then see results with no calls before them.
 */
export function withCallsAsWritten(messages: Message[]): Message[] {
  const sent: Message[] = [];
  for (const message of messages.flatMap(asWritten)) {
    const last = sent.at(-1);
    // Some chat templates refuse two user messages in a row.
    if (message.role === 'user' && last?.role === 'user') {
      sent[sent.length - 1] = { ...message, text: paragraphs(last.text, message.text) };
    } else sent.push(message);
  }
  return sent;
}

function asWritten(message: Message): Message[] {
  if (message.role === 'user' || message.written === undefined) return [message];
  const { parts, results, written } = message;
  const responses = callsOf(parts).map(({ id }) => `<tool_response>\n${results.get(id)?.text}\n</tool_response>`);
  return [
    { role: 'assistant', parts: [{ type: 'text', text: written }], results: new Map() },
    { role: 'user', text: responses.join('\n') },
  ];
}
