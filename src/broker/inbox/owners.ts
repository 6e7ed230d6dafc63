import type { Caller } from '../../core/task.ts';
import { visibleStartTime } from '../../processes/identity.ts';

/** The id that `errand mcp` gives its host: the host's process id and start time, then its folder and client name. */
const HOST_ID = /^mcp:(\d+):([^/]*):(\/.*)$/s;

/**
 * Gives a function that says whether what a caller id started is this outside agent's own work. A host that restarts
 * is a new process with a new id, so it takes over from hosts of the same name and folder that are no longer running.
 */
export function ownerTestFor(agent: Caller): (callerId: string) => boolean {
  const [, , , ownPlace] = HOST_ID.exec(agent.id) ?? [];
  return (callerId) => {
    if (callerId === agent.id) return true;
    const [, pid, startTime, place] = HOST_ID.exec(callerId) ?? [];
    return place !== undefined && place === ownPlace && visibleStartTime(Number(pid)) !== startTime;
  };
}
