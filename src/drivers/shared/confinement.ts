import type { DriverContext } from '../../core/driver.ts';

/** For a program whose commands errand cannot switch off: only the sandbox can hold it to `read` access. */
export async function requireConfinementToRead({ agent, spec, processes }: DriverContext): Promise<void> {
  if (spec.settings.access !== 'read' || (await processes.canConfine())) return;
  throw new Error(
    `The agent "${agent.name}" cannot be held to read access without a sandbox, and none is in use here. ` +
      'Run "errand doctor" to see how to get one, or give the task access: write.',
  );
}
