import type { DriverContext } from '../../core/driver.ts';
import type { Toolbox } from '../../tools/toolbox.ts';
import type { Conversation } from './conversation.ts';
import type { Requester } from './requests/requester.ts';

/** The parts of one open builtin agent. */
export interface Worker {
  readonly context: DriverContext;
  readonly conversation: Conversation;
  readonly ask: Requester;
  readonly system: string;
  readonly toolbox: Toolbox;
  /** In tokens. */
  readonly contextWindow: number;
}
