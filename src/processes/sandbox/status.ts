import type { Environment } from '../../core/settings.ts';

export async function sandboxStatus(_env: Environment): Promise<{ available: boolean; detail: string }> {
  return { available: false, detail: 'this build has no sandbox' };
}
