import { sandboxStatus } from '../../src/processes/sandbox/os-sandbox.ts';

export async function setup() {
  const { available, detail } = await sandboxStatus(process.env);
  if (!available) throw new Error(`These tests need the real sandbox, and ${detail}.`);
}
