import { createHash, createHmac, createVerify, generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { priceOf } from '../../../src/config/models.ts';
import { endpointOf } from '../../../src/drivers/builtin/providers.ts';
import { modelFor } from '../../../src/planner/agent/model.ts';
import { PROXY_PASSWORD, startProxy } from '../../support/proxy.ts';
import { batch } from '../../support/steps.ts';
import { test } from '../../support/test.ts';
import { KEYS, openAgent, serve } from './harness.ts';

const BEDROCK = 'bedrock/global.anthropic.claude-sonnet-5-5';
const SCRIPT = [{ think: 'Hmm', tool: 'look' }, 'Done'];
const PLACES = {
  AWS_REGION: 'eu-west-1',
  GOOGLE_CLOUD_PROJECT: 'shop',
  AZURE_RESOURCE_NAME: 'shop',
  HOME: '/no-such-home',
  PATH: '',
};
const CLOUD_KEYS = {
  AWS_BEARER_TOKEN_BEDROCK: 'dummy-aws',
  GOOGLE_CLOUD_ACCESS_TOKEN: 'dummy-google',
  AZURE_API_KEY: 'dummy-azure',
};
const VERTEX = '/v1/projects/shop/locations/global';

/** Points every cloud at one server. */
const cloudsAt = (url) => ({
  ...PLACES,
  AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url,
  GOOGLE_VERTEX_BASE_URL: url,
  AZURE_OPENAI_ENDPOINT: `${url}/`,
  ANTHROPIC_FOUNDRY_BASE_URL: `${url}/anthropic`,
});

async function inCloud(model, env, script = SCRIPT) {
  const server = await serve(script);
  return openAgent(undefined, {
    server,
    model,
    entry: { base_url: undefined },
    env: { ...KEYS, ...cloudsAt(server.url), ...env },
  });
}

async function tokenService(reply = { access_token: 'dummy-token', expires_in: 3600 }, status = 200) {
  const forms = [];
  const server = createServer(async (request, response) => {
    forms.push({ path: request.url, ...Object.fromEntries(new URLSearchParams(await text(request))) });
    response.writeHead(status).end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, forms };
}

const azureClient = ({ url }) => ({
  AZURE_AUTHORITY_HOST: url,
  AZURE_TENANT_ID: 'firm',
  AZURE_CLIENT_ID: 'app',
  AZURE_CLIENT_SECRET: 'dummy-secret',
});

test.for([
  [BEDROCK, {}, 'https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1'],
  ['vertex/gemini-3-pro', {}, `https://aiplatform.googleapis.com${VERTEX}/publishers/google`],
  [
    'vertex/claude-x',
    { CLOUD_ML_REGION: 'us-east5' },
    'https://us-east5-aiplatform.googleapis.com/v1/projects/shop/locations/us-east5/publishers/anthropic',
  ],
  ['azure/gpt-5', {}, 'https://shop.openai.azure.com/openai/v1'],
  ['azure/gpt-5', { AZURE_OPENAI_ENDPOINT: 'https://models.test/openai/v1/' }, 'https://models.test/openai/v1'],
  ['azure/claude-x', {}, 'https://shop.services.ai.azure.com/anthropic/v1'],
])('%s with %o is served at %s', ([model, env, url]) => {
  expect(endpointOf({ model }, { ...PLACES, ...CLOUD_KEYS, ...env }).url).toBe(url);
});

test.for([
  [BEDROCK, { AWS_REGION: '' }, /Set AWS_REGION/],
  [BEDROCK, { AWS_REGION: 'models.test/' }, /AWS_REGION .* not a plain name/],
  [BEDROCK, {}, /AWS_BEARER_TOKEN_BEDROCK.*AWS_ACCESS_KEY_ID/],
  ['vertex/gemini-3-pro', { GOOGLE_CLOUD_PROJECT: '' }, /Set GOOGLE_CLOUD_PROJECT/],
  ['vertex/gemini-3-pro', {}, /gcloud auth application-default login/],
  ['azure/gpt-5', { AZURE_RESOURCE_NAME: '' }, /Set AZURE_RESOURCE_NAME.*AZURE_OPENAI_ENDPOINT/],
  ['azure/gpt-5', { AZURE_OPENAI_ENDPOINT: 'shop', ...CLOUD_KEYS }, /must be like http/],
  ['azure/gpt-5', {}, /AZURE_OPENAI_API_KEY.*az login/],
  ['azure/', {}, /no name after/],
])('%s with %o is refused', ([model, env, message]) => {
  expect(() => endpointOf({ model }, { ...KEYS, ...PLACES, ...env })).toThrow(message);
});

test.for([
  [BEDROCK, '/anthropic/v1/messages', { 'x-api-key': 'dummy-aws' }],
  ['bedrock/openai.gpt-oss-120b-1:0', '/openai/v1/chat/completions', { authorization: 'Bearer dummy-aws' }],
  [
    'vertex/gemini-3-pro',
    `${VERTEX}/publishers/google/models/gemini-3-pro:streamGenerateContent`,
    { authorization: 'Bearer dummy-google' },
  ],
  [
    'vertex/claude-sonnet-5-5',
    `${VERTEX}/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict`,
    { authorization: 'Bearer dummy-google' },
  ],
  ['vertex/meta/llama-4', `${VERTEX}/endpoints/openapi/chat/completions`, { authorization: 'Bearer dummy-google' }],
  ['azure/gpt-5', '/openai/v1/responses', { 'api-key': 'dummy-azure' }],
  ['azure/claude-sonnet-5-5', '/anthropic/v1/messages', { 'x-api-key': 'dummy-azure' }],
])('%s works at %s, with only its own key', async ([model, path, headers]) => {
  const agent = await inCloud(model, CLOUD_KEYS);
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
  expect(agent.requests[1]).toMatchObject({ path, headers, model: model.replace(/^\w+\//, ''), results: ['look ran'] });
  expect(JSON.stringify(agent.requests[1]).match(/dummy-/g)).toHaveLength(1);
  expect(JSON.stringify(agent.requests[1].body)).toMatch(/Hmm|signed-/);
  expect(agent.refusals).toEqual([]);
});

test("with a base_url, such a name is a gateway's own, and the cloud's key stays at home", async () => {
  const agent = await openAgent('Done', { model: 'azure/gpt-5', env: { ...PLACES, ...CLOUD_KEYS } });
  await agent.turn();
  expect(agent.requests).toMatchObject([{ dialect: 'chat', model: 'azure/gpt-5' }]);
  expect(JSON.stringify(agent.requests)).not.toContain('dummy-');

  const gateway = { model: 'llama', base_url: 'http://models.test', api_key_env: 'MINE' };
  expect(modelFor('builtin', [{ model: 'azure/gpt-5' }, gateway])).toEqual({ ...gateway, model: 'azure/gpt-5' });
  expect(modelFor('builtin', [{ model: BEDROCK }, { model: 'openai/x', api_key_env: 'MINE' }])).toEqual({
    model: BEDROCK,
  });
});

test.for([BEDROCK, 'vertex/gemini-2.5-pro', 'azure/gpt-5'])('%s has a price', async (model) => {
  expect((await priceOf({ model }, undefined, {})).output).toBeGreaterThan(0);
});

test("AWS's keys sign the request as it arrives", async () => {
  const agent = await inCloud(BEDROCK, {
    AWS_ACCESS_KEY_ID: 'AKID',
    AWS_SECRET_ACCESS_KEY: 'dummy-secret',
    AWS_SESSION_TOKEN: 'session',
  });
  await agent.turn('Dó the job');
  const { path, headers, body } = agent.requests[1];
  const [, scope, names, signature] = /Credential=AKID\/(.+), SignedHeaders=(.+), Signature=(.+)/.exec(
    headers.authorization,
  );
  const sha = (data) => createHash('sha256').update(data).digest('hex');
  const signed = names.split(';').map((name) => `${name}:${headers[name]}\n`);
  const canonical = ['POST', path, '', signed.join(''), names, sha(JSON.stringify(body))].join('\n');
  const toSign = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, sha(canonical)].join('\n');
  const expected = [...scope.split('/'), toSign].reduce(
    (key, part) => createHmac('sha256', key).update(part).digest(),
    'AWS4dummy-secret',
  );
  expect(signature).toBe(expected.toString('hex'));
  expect(scope).toMatch(/^\d{8}\/eu-west-1\/bedrock\/aws4_request$/);
  expect(headers['x-amz-security-token']).toBe('session');
  expect(headers).not.toHaveProperty('x-api-key');
});

test("a Google service account signs for a token, and a user's login is refreshed", async ({ world }) => {
  const { url, forms } = await tokenService();
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 });
  const private_key = privateKey.export({ type: 'pkcs8', format: 'pem' });
  const account = world.write(
    'key.json',
    JSON.stringify({ type: 'service_account', token_uri: url, client_email: 'me', private_key }),
  );
  const user = { type: 'authorized_user', token_uri: url, refresh_token: 'again' };
  world.write(join(world.home, '.config/gcloud/application_default_credentials.json'), JSON.stringify(user));
  for (const env of [{ GOOGLE_APPLICATION_CREDENTIALS: account }, { HOME: world.home }]) {
    const agent = await inCloud('vertex/gemini-3-pro', env);
    await agent.turn();
    expect(agent.requests[1].headers.authorization).toBe('Bearer dummy-token');
  }
  expect(forms).toMatchObject([
    { grant_type: expect.stringMatching(/jwt-bearer$/) },
    { grant_type: 'refresh_token', refresh_token: 'again' },
  ]);
  const [head, claims, signature] = forms[0].assertion.split('.');
  expect(createVerify('RSA-SHA256').update(`${head}.${claims}`).verify(publicKey, signature, 'base64url')).toBe(true);
  expect(JSON.parse(Buffer.from(claims, 'base64url'))).toMatchObject({ iss: 'me', aud: url });
});

test.for([
  [3600, 1],
  [30, 2],
])("an Azure client's token that lasts %i s is asked for %i times in two requests", async ([expires_in, times]) => {
  const service = await tokenService({ access_token: 'dummy-token', expires_in });
  const agent = await inCloud('azure/gpt-5', azureClient(service));
  await agent.turn();
  expect(agent.requests[1].headers.authorization).toBe('Bearer dummy-token');
  expect(service.forms).toMatchObject(
    Array(times).fill({ path: '/firm/oauth2/v2.0/token', client_secret: 'dummy-secret' }),
  );
});

test('a login that is refused fails at once, and says how to log in', async ({ world }) => {
  const service = await tokenService({ error: 'invalid_client', error_description: 'The secret has expired' }, 401);
  const broken = world.write('key.json', '{"private_key": dummy-secret');
  const cases = [
    ['azure/gpt-5', azureClient(service), /could not log in.*has expired.*az login/],
    [
      'vertex/gemini-3-pro',
      { GOOGLE_APPLICATION_CREDENTIALS: broken },
      /key\.json is not a file of Google credentials/,
    ],
    [
      BEDROCK,
      { AWS_ACCESS_KEY_ID: 'AKID', AWS_SECRET_ACCESS_KEY: 'dummy-secret' },
      /HTTP 403.*may use this model.*`aws`/,
    ],
  ];
  for (const [model, env, message] of cases) {
    const agent = await inCloud(model, env, [{ status: 403 }]);
    const { error } = await agent.turn();
    expect(error).toMatch(message);
    expect(error).not.toContain('dummy-');
    expect(agent.eventsOf('backoff')).toEqual([]);
  }
});

test("each cloud's own program logs a batch in once, and one in the project is never run", async ({ world }) => {
  const server = await serve('Done');
  const log = join(world.root, 'logins');
  const install = (folder, name, output) =>
    chmodSync(
      world.write(
        join(folder, name),
        `#!/bin/sh\necho "${name} $AWS_EC2_METADATA_DISABLED" >> ${log}\necho '${output}'`,
      ),
      0o755,
    );
  const [own, installed] = [join(world.cwd, 'bin'), join(world.root, 'clouds')];
  install(own, 'az', 'planted');
  install(installed, 'az', 'from-az');
  install(installed, 'gcloud', 'from-gcloud');
  install(installed, 'aws', JSON.stringify({ AccessKeyId: 'FROMAWS', SecretAccessKey: 'dummy-secret' }));
  const GOOGLE_APPLICATION_CREDENTIALS = world.write('key.json', '{"type": "external_account"}');
  const env = { HOME: world.home, PATH: `${own}:${installed}:${world.env.PATH}`, GOOGLE_APPLICATION_CREDENTIALS };
  Object.assign(world.env, cloudsAt(server.url), env);

  const models = [BEDROCK, BEDROCK, 'vertex/gemini-3-pro', 'azure/gpt-5'];
  const { json } = await batch(world, {
    tasks: models.map((model, index) => ({ goal: `Job number ${index}`, model })),
  });
  expect(json.results).toMatchObject(Array(4).fill({ status: 'completed', agent: 'builtin' }));
  const proofs = server.requests.map(({ headers }) => /FROMAWS|from-\w+/.exec(headers.authorization)?.[0]);
  expect(proofs.sort()).toEqual(['FROMAWS', 'FROMAWS', 'from-az', 'from-gcloud']);
  expect(readFileSync(log, 'utf8').split('\n').sort()).toEqual(['', 'aws true', 'az ', 'gcloud ']);
});

test('a proxy with a password carries the login and the requests, and a wrong password is named as the cause', async () => {
  const [proxy, server, service] = await Promise.all([startProxy(), serve(SCRIPT), tokenService()]);
  onTestFinished(() => proxy.close());
  const open = (url, proxyUrl) => {
    const env = { ...cloudsAt(url), ...azureClient({ url: proxy.behind(service.url) }), ALL_PROXY: proxyUrl };
    return openAgent(undefined, { server, model: 'azure/gpt-5', entry: { base_url: undefined }, env });
  };
  const address = proxy.behind(server.url);
  expect(await (await open(address, proxy.url.replace('real-', 'real%2D'))).turn()).toEqual({
    type: 'answer',
    text: 'Done',
  });

  const env = { ...KEYS, ALL_PROXY: proxy.url.replace(PROXY_PASSWORD, 'mistaken') };
  for (const base_url of [address, address.replace('http', 'https')]) {
    const { error } = await (await openAgent(undefined, { server, env, entry: { base_url } })).turn();
    expect(error).toMatch(/HTTP 407.*The proxy wants a valid login/);
    expect(error).not.toContain('mistaken');
  }
});
