import type { AttachContext, InterfaceLaunch } from '../../core/driver.ts';
import { ErrandError } from '../../core/errors.ts';
import { attachGemini } from './dialects/gemini/attach.ts';
import { attachOpenCode } from './dialects/opencode/attach.ts';

/** ACP has no way to open a program's own interface, so only the programs that errand knows can be attached to. */
export function attachAcp(context: AttachContext): Promise<InterfaceLaunch> {
  const { preset, name } = context.agent;
  if (preset === 'gemini') return attachGemini(context);
  if (preset === 'opencode') return attachOpenCode(context);
  throw new ErrandError('unsupported', `errand does not know how to open a conversation in ${name}.`);
}
