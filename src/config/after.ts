import type { TaskRequest } from '../core/requests.ts';
import { foldName, suggest } from './names.ts';
import { Place } from './reading/place.ts';

/**
 * For each task, the indexes of those that it waits for. Refuses repeated names, unknown names and cycles.
 * `shared` is the batch's own `after`, which holds for every task that it does not name.
 */
export function dependenciesOf(
  tasks: TaskRequest[],
  shared: TaskRequest['after'],
  placeOf?: (index: number) => Place | undefined,
): number[][] {
  const at = (index: number): Place => placeOf?.(index) ?? new Place({ code: 'invalid_input' });
  const indexOf = new Map<string, number>();
  for (const [index, { name }] of tasks.entries()) {
    if (name === undefined) continue;
    if (indexOf.has(foldName(name))) at(index).fail(`two tasks are named "${name}". Give each its own name.`);
    indexOf.set(foldName(name), index);
  }

  const lookUp = (name: string, index: number): number => {
    const found = indexOf.get(foldName(name));
    if (found !== undefined) return found;
    const known = tasks.flatMap((task) => task.name ?? []);
    const advice = suggest(name, known) || 'Give the task that must come first a "name".';
    return at(index).at('after').fail(`"after" names "${name}", but no task of this batch has that name. ${advice}`);
  };
  const dependencies = tasks.map((task, index) => {
    const indexes = [task.after ?? shared ?? []].flat().map((name) => lookUp(name, index));
    return task.after === undefined && indexes.includes(index) ? [] : [...new Set(indexes)];
  });

  const cycle = findCycle(dependencies);
  if (cycle[0] === undefined) return dependencies;
  const names = [...cycle.slice(0, 20), cycle[0]].map((index) => tasks[index]?.name).join(' → ');
  return at(cycle[0]).at('after').fail(`"after" makes a cycle, so none of these could start: ${names}.`, 'cycle');
}

/** A depth-first search with its own stack, since a chain may be 10,000 tasks long. */
function findCycle(dependencies: number[][]): number[] {
  const unvisited = dependencies.map((indexes) => [...indexes]);
  for (const start of dependencies.keys()) {
    const path = [start];
    const onPath = new Set(path);
    for (let current = path.at(-1); current !== undefined; current = path.at(-1)) {
      const next = unvisited[current]?.pop();
      if (next === undefined) {
        path.pop();
        onPath.delete(current);
      } else if (onPath.has(next)) {
        return path.slice(path.indexOf(next));
      } else {
        path.push(next);
        onPath.add(next);
      }
    }
  }
  return [];
}
