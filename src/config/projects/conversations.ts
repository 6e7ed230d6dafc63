import type { Ask } from '../../core/task.ts';
import { foldName } from '../names.ts';

/** Whether an ask belongs to a conversation that this project has with the asked agent. */
export function isConversationOf(project: string | undefined, { conversationKey }: Ask): boolean {
  const [, asker]: string[] = JSON.parse(conversationKey);
  return project !== undefined && asker === foldName(project);
}
