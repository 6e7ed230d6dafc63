import { Affected } from '../schemas/outcomes.ts';
import { SteerRequest } from '../schemas/requests.ts';
import { WorktreeResults } from '../schemas/views.ts';
import { operation } from './operation.ts';

export const CONTROLLING = [
  operation(
    {
      name: 'steer',
      route: 'POST /tasks/{id}/steer',
      summary: 'Redirect a live task',
      body: SteerRequest,
      reply: Affected,
    },
    ({ errand, id, body }) => errand.steer(id, body.text),
  ),
  operation(
    { name: 'stop', route: 'POST /tasks/{id}/stop', summary: 'End a task and its descendants', reply: Affected },
    ({ errand, id }) => errand.stop([id]),
  ),
  operation(
    { name: 'merge', route: 'POST /tasks/{id}/merge', summary: "Apply a worktree's changes", reply: WorktreeResults },
    async ({ errand, id }) => ({ results: await errand.merge(id) }),
  ),
  operation(
    { name: 'discard', route: 'POST /tasks/{id}/discard', summary: 'Delete a worktree', reply: WorktreeResults },
    async ({ errand, id }) => ({ results: await errand.discard(id) }),
  ),
];
