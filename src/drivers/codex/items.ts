import { at, jsonAt, listAt, numberAt, textAt, textsOf } from '../shared/fields.ts';
import type { ToolStart } from '../shared/reply.ts';
import { ERRAND_SERVER } from '../shared/servers.ts';

/** The item as a tool call, if it is one. */
export function toolOf(item: unknown): ToolStart | undefined {
  const id = textAt(item, 'id');
  const type = textAt(item, 'type');
  switch (type) {
    case 'commandExecution':
      return { id, name: 'shell', input: { command: textAt(item, 'command') }, effect: 'any' };
    case 'fileChange': {
      const input = { files: pathsOf(item).join(', '), changes: jsonAt(item, 'changes') };
      return { id, name: 'apply_patch', input, effect: 'paths' };
    }
    case 'mcpToolCall': {
      const server = textAt(item, 'server');
      const effect = server === ERRAND_SERVER || at(item, 'readOnlyHint') === true ? 'none' : 'any';
      return { id, name: `mcp__${server}__${textAt(item, 'tool')}`, input: jsonAt(item, 'arguments'), effect };
    }
    case 'dynamicToolCall':
      return { id, name: textAt(item, 'tool'), input: jsonAt(item, 'arguments'), effect: 'any' };
    case 'collabAgentToolCall':
      return { id, name: textAt(item, 'tool'), input: { prompt: textAt(item, 'prompt') }, effect: 'none' };
    case 'webSearch':
      return { id, name: 'web_search', input: { query: textAt(item, 'query') }, effect: 'none' };
    case 'imageView':
      return { id, name: 'view_image', input: { path: textAt(item, 'path') }, effect: 'none' };
    case 'sleep':
      return { id, name: type, input: {}, effect: 'none' };
    case 'imageGeneration':
      return { id, name: 'generate_image', input: {}, effect: 'any' };
    default:
      return undefined;
  }
}

export function resultOf(item: unknown): { output: string; failed: boolean; paths: string[] } {
  const output =
    textAt(item, 'aggregatedOutput') ||
    textAt(item, 'error.message') ||
    textsOf(listAt(item, 'result.content'), 'text').join('\n') ||
    // A search has its query only once it is over, and without it all searches would look like one repeated call.
    textAt(item, 'query');
  const failed = ['failed', 'declined'].includes(textAt(item, 'status')) || Boolean(numberAt(item, 'exitCode'));
  return { output, failed, paths: pathsOf(item) };
}

export function pathsOf(item: unknown): string[] {
  const changes = listAt(item, 'changes');
  return [...textsOf(changes, 'path'), ...textsOf(changes, 'kind.move_path')];
}
