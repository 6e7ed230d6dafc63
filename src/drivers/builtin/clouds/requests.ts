// A cloud speaks the API of the model's own provider, but wants its own proof of who is calling.

import { AwsV4Signer } from 'aws4fetch';
import type { DriverContext } from '../../../core/driver.ts';
import type { Post } from '../api/http.ts';
import { ModelRequestError } from '../api/model.ts';
import type { Endpoint } from '../providers.ts';
import type { CloudAccess } from './access.ts';
import { awsLogin, azureLogin, forgetLogins, googleLogin } from './logins.ts';

/** The SDK fills these in for the provider's own service. The clouds also refuse betas that they do not know. */
const PROVIDER_HEADERS = new Set(['authorization', 'x-api-key', 'x-goog-api-key', 'anthropic-beta']);

interface Request {
  url: string;
  headers: Record<string, string>;
  body: string;
}

/** Wraps `post`, so that a request in the provider's own form goes out in the cloud's. */
export function throughCloud(post: Post, endpoint: Endpoint & { cloud: CloudAccess }, context: DriverContext): Post {
  return async (url, { headers, body = '', signal }) => {
    const kept = Object.entries(headers).filter(([name]) => !PROVIDER_HEADERS.has(name));
    const request = inCloudForm({ url, headers: Object.fromEntries(kept), body }, endpoint);
    const proof = endpoint.key
      ? keyHeader(endpoint.key, endpoint)
      : await loginHeaders(request, endpoint.cloud, context);
    try {
      return await post(request.url, { headers: { ...request.headers, ...proof }, body: request.body, signal });
    } catch (error) {
      // The user may log in again before the next task, which must then not get the login that was refused.
      const status = error instanceof ModelRequestError ? error.details.status : undefined;
      if (status === 401 || status === 403) forgetLogins(context.env);
      throw error;
    }
  };
}

/** On Vertex AI, Claude's name is in the address, and the version of the API is in the body. */
function inCloudForm(request: Request, { cloud, provider, url, modelId }: Endpoint): Request {
  if (cloud?.name !== 'vertex' || provider !== 'anthropic') return request;
  const body = JSON.stringify({
    ...JSON.parse(request.body),
    model: undefined,
    anthropic_version: 'vertex-2023-10-16',
  });
  return { ...request, url: `${url}/models/${modelId}:streamRawPredict`, body };
}

function keyHeader(key: string, { cloud, provider }: Endpoint): Record<string, string> {
  if (provider === 'anthropic' && cloud?.name !== 'vertex') return { 'x-api-key': key };
  return cloud?.name === 'azure' ? { 'api-key': key } : { authorization: `Bearer ${key}` };
}

async function loginHeaders(
  request: Request,
  { name, region }: CloudAccess,
  context: DriverContext,
): Promise<Record<string, string>> {
  if (name === 'vertex') return { authorization: `Bearer ${await googleLogin(context)}` };
  if (name === 'azure') return { authorization: `Bearer ${await azureLogin(context)}` };
  const signer = new AwsV4Signer({ ...request, ...(await awsLogin(context)), service: 'bedrock', region });
  return Object.fromEntries((await signer.sign()).headers);
}
