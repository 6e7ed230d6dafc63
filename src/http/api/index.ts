import { Hono } from 'hono';
import { ErrandError } from '../../core/errors.ts';
import { CONTROLLING } from './controlling.ts';
import { FOLLOWING } from './following.ts';
import { openApiDocument } from './openapi.ts';
import type { Site } from './operation.ts';
import { READING } from './reading.ts';
import { STARTING } from './starting.ts';

const OPERATIONS = [...STARTING, ...READING, ...FOLLOWING, ...CONTROLLING];

export function apiRoutes(site: () => Site): Hono {
  const api = new Hono();
  for (const { method, path, answer } of OPERATIONS) {
    api.on(method, path.replace('{id}', ':id'), (context) => answer(site(), context));
  }
  api.get('/openapi.json', (context) => context.json(openApiDocument(OPERATIONS)));
  return api.all('*', ({ req }) => {
    throw new ErrandError('not_found', `There is no ${req.method} ${req.path}. See /api/openapi.json.`);
  });
}
