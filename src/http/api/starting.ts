import { Receipt } from '../schemas/outcomes.ts';
import { AskRequest, DelegateRequest, ResumeRequest, RunRequest } from '../schemas/requests.ts';
import { operation } from './operation.ts';

const SUBMISSION = { kind: 'submission', reply: Receipt } as const;

export const STARTING = [
  operation(
    {
      ...SUBMISSION,
      name: 'delegate',
      route: 'POST /tasks',
      summary: 'Start a task or a batch',
      body: DelegateRequest,
    },
    ({ errand, body, key }) => errand.delegate(body, { key }),
  ),
  operation(
    { ...SUBMISSION, name: 'run', route: 'POST /runs', summary: 'Start a lead agent', body: RunRequest },
    ({ errand, body, key }) => errand.run(body, { key }),
  ),
  operation(
    { ...SUBMISSION, name: 'ask', route: 'POST /asks', summary: 'Ask a named agent', body: AskRequest },
    ({ errand, body, key }) => errand.ask(body, { key }),
  ),
  operation(
    {
      ...SUBMISSION,
      name: 'resume',
      route: 'POST /tasks/{id}/resume',
      summary: 'Continue an ended task, or what did not complete of a batch',
      body: ResumeRequest,
    },
    ({ errand, id, body, key }) => errand.resume({ ...body, id }, { key }),
  ),
];
